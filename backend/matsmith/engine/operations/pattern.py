"""The prompt's material as units and joints, in a named pattern or by the artist's sketch."""

from dataclasses import asdict, dataclass

import numpy as np
from PIL import Image

from matsmith.contract.errors import InputError
from matsmith.contract.patterns import Layout
from matsmith.contract.recipe import Recipe, Role, Size
from matsmith.contract.surfaces import Surface
from matsmith.engine.inputs import Inputs
from matsmith.engine.operation import Enlargement, Job, Operation, Plan
from matsmith.maps.channels import ROUGHNESS
from matsmith.maps.patterns.drawing import (
    Drawing,
    Outline,
    draw_layout,
    draw_sketch,
    outline,
    sketched_faces,
)
from matsmith.maps.patterns.laying import laid_faces, lay
from matsmith.maps.patterns.sharpening import sharpened
from matsmith.maps.patterns.stock import Stock
from matsmith.maps.sketching import weathered
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import TextureSet

NOISE = 0.25  # The share of the noise schedule that is run on the laid units.
MAX_SOFT_SIDE = 1024  # Larger maps have sharp joints already.


@dataclass(frozen=True)
class Pattern(Operation):
    takes = (Role.PHOTO, Role.SKETCH)

    pattern: str | None = None
    """With the three that follow, a `Layout`. A sketch takes their place."""
    rows: int | None = None
    columns: int | None = None
    joint: float | None = None

    def settle(self, recipe: Recipe, inputs: Inputs) -> Recipe:
        recipe.check_condition()
        if Role.SKETCH in inputs.pictures:
            if given := [name for name, value in asdict(self).items() if value is not None]:
                raise InputError(f"A sketch is the whole layout, and takes no {given[0]}.")
            return super().settle(recipe, inputs)
        return Operation.settle(Pattern(**asdict(self._layout())), recipe, inputs)

    def run(self, job: Job) -> list[Map]:
        drawings = [self._draw(job.pictures.get(Role.SKETCH), s, job.size) for s in job.seeds]
        drafts = job.denoise(Plan(job.prompt, job.photo, stage="the material"))
        laid, kinds = [], [job.surface(draft, job.prompt) for draft in drafts]
        for number, (seed, draft, kind) in enumerate(zip(job.seeds, drafts, kinds, strict=True)):
            chance = np.random.default_rng(seed)
            drawings[number] = drawings[number].worn(_wear(kind, draft), seed)
            laid.append(lay(Stock.of(draft, kind, chance), drawings[number], chance))
        answers = job.denoise(Plan(job.prompt, job.photo, laid, NOISE, stage="the layout"))
        return [weathered(*each) for each in zip(laid, answers, strict=True)]

    def enlarge(self, job: Enlargement) -> TextureSet:
        draft, recipe, sketch = job.draft, job.recipe, job.pictures.get(Role.SKETCH)
        if recipe.refiner is None or max(draft.size) > MAX_SOFT_SIDE:
            return job.bake(draft)
        # A bake can have a seed of its own, and the layout has the draft's.
        own = (
            draft.recipe if draft.recipe and draft.recipe.operation == recipe.operation else recipe
        )
        channels, sizes = draft.channels(), (draft.size, job.size)
        wear, edges = _wear(job.surface(channels, recipe.prompt), channels), list[Outline]()
        if self.pattern:
            edges += (draw_layout(self._layout(), own.seed, size) for size in sizes)
        else:
            faces = sketched_faces(sketch, draft.size) if sketch else laid_faces(draft.height)
            if faces.all() or not faces.any():
                return job.bake(draft)
            # What is traced from the draft is worn already.
            edges, wear = [outline(faces, size) for size in sizes], wear if sketch else 0
        coarse, fine = (each.worn(wear, own.seed) for each in edges)
        sand = 1.0 if recipe.grain is None else recipe.grain
        return sharpened(draft, coarse, fine, job.bake, sand, recipe.seed)

    def _layout(self) -> Layout:
        if self.pattern is None:
            raise InputError("Name a pattern, or give a sketch.")
        return Layout.of(self.pattern, self.rows, self.columns, self.joint)

    def _draw(self, sketch: Image.Image | None, seed: int, size: Size) -> Drawing:
        return draw_sketch(sketch, size) if sketch else draw_layout(self._layout(), seed, size)


def _wear(kind: Surface, draft: Map) -> float:
    """Masonry has uneven edges, glaze and sawn wood straight ones, and the rest go by gloss."""
    if kind.clean or kind.directional:
        return 0.0
    return 1.0 if kind.joints else float(np.clip(2 * draft[..., ROUGHNESS].mean() - 0.5, 0, 1))
