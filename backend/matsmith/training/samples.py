"""The sheet that shows what a stage has made."""

from collections.abc import Iterator

from matsmith.contract.models import Part, Quality
from matsmith.contract.recipe import Recipe, Refiner
from matsmith.maps import preview
from matsmith.maps.material import Material
from matsmith.maps.resizing import resize
from matsmith.maps.sheets import contact_sheet
from matsmith.maps.surface import Map
from matsmith.training.run import Run

COUNT = 4
BASE_STEPS = 12
REFINERS = {Part.REFINER_UNET: Refiner.DIFFUSION, Part.DETAIL: Refiner.DETAIL}


def write_sheet(run: Run, stage: str, part: Part) -> None:
    """Real sets, held-out ones first, each beside what the new `part` makes of it."""
    if run.processes.is_main_process:
        contact_sheet(list(_cells(run, part)), COUNT).save(run.work / f"{stage}.png")
    run.processes.wait_for_everyone()


def _cells(run: Run, part: Part) -> Iterator[tuple[str, Map]]:
    engine, side = run.engine(), run.config.size
    for entry in (run.held_out + run.sets)[:COUNT]:
        real = resize(Material.load(entry.folder).channels(), side, side)
        if part == Part.VAE:
            made = engine.drafter.round_trip(real)
        elif part in REFINERS:
            draft = Material.from_channels(resize(real, side // 4, side // 4))
            made = engine.refine(
                draft, side, prompt=entry.caption, refiner=REFINERS[part]
            ).channels()
        else:
            recipe = Recipe(entry.caption)
            if part == Part.BASE_UNET:
                recipe = Recipe(entry.caption, quality=Quality.FULL, steps=BASE_STEPS)
            made = engine.generate(recipe).channels()
        yield entry.name, preview.flat(real)
        yield part, preview.flat(made)
