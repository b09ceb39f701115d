"""`matsmith refine`."""

from pathlib import Path
from typing import Annotated

import typer

from matsmith.cli.options import (
    Detail,
    Device,
    Grain,
    Out,
    Overwrite,
    Precision,
    Refiner,
    Surface,
    TextureSet,
    progress_bar,
    say,
)
from matsmith.contract.errors import InputError
from matsmith.contract.files import read_photo
from matsmith.contract.models import DEFAULT_MODEL, Origin
from matsmith.contract.models import Model as Recorded
from matsmith.contract.recipe import Recipe, Role, check_size, parse_size, refining
from matsmith.directions import name_of


def refine(
    folder: TextureSet,
    out: Out,
    size: Annotated[str, typer.Option(help="The longer side, or WIDTHxHEIGHT.")] = "4096",
    detail: Detail = None,
    refiner: Refiner = None,
    surface: Surface = None,
    grain: Grain = None,
    prompt: Annotated[str | None, typer.Option(help="Default: the maps' own, if any.")] = None,
    model: Annotated[str | None, typer.Option(help="Default: the one that made the maps.")] = None,
    seed: Annotated[int | None, typer.Option(help="Default: the maps' own.")] = None,
    mask: Annotated[Path | None, typer.Option(help="The one that a redraw or a mix had.")] = None,
    sketch: Annotated[Path | None, typer.Option(help="The one that a pattern had.")] = None,
    device: Device = None,
    precision: Precision = None,
    name: Annotated[str | None, typer.Option(help="Of the files. Default: as the source.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Enlarge a material, with new detail."""
    from matsmith.maps.io.writing import check_destination
    from matsmith.maps.material import Material

    sides = check_size(parse_size(size))
    reading: list[str] = []
    draft = Material.load(folder, reading.append)
    files = {Role.MASK: mask, Role.SKETCH: sketch}
    pictures = {role: read_photo(file) for role, file in files.items() if file}
    name = name or (draft.recipe and draft.recipe.prompt) or name_of(folder)
    check_destination(out, name, overwrite=overwrite)
    recipe = refining(
        draft.recipe,
        draft.size,
        sides[0] if size.strip().isdecimal() else sides,
        detail=detail,
        refiner=refiner,
        surface=surface,
        grain=grain,
        prompt=prompt,
        seed=seed,
    )
    model = model or _location(draft.model, recipe)
    say(*reading)

    from matsmith.engine.engine import Engine

    with progress_bar() as progress:
        engine = Engine(model, device, precision)
        material = next(engine.run(recipe, {Role.DRAFT: draft, **pictures}, progress=progress))
    print(material.save(out, name, overwrite=overwrite))


def _location(made_by: Recorded | None, recipe: Recipe) -> str:
    """A file never chooses a download, and knows no path."""
    if made_by is None or not recipe.may_diffuse:
        return DEFAULT_MODEL
    if made_by.origin == Origin.BUNDLED or (made_by.name, made_by.origin) == (
        DEFAULT_MODEL,
        Origin.HUB,
    ):
        return made_by.name
    raise InputError(f"These maps were made by {made_by}. Say where it is with --model.")
