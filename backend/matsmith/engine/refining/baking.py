"""A bake: which refiner takes a draft how far."""

from dataclasses import replace

import numpy as np
import torch

from matsmith.contract.models import Part
from matsmith.contract.recipe import DEFAULT_DETAIL, DEFAULT_GRAIN, Recipe, Refiner, Size
from matsmith.contract.surfaces import BUNDLED_FOLDER
from matsmith.engine.drafting import Drafter
from matsmith.engine.models.checkpoint import Checkpoint
from matsmith.engine.refining.choosing import Region
from matsmith.engine.refining.detail import Brief, DetailRefiner, working_bytes
from matsmith.engine.refining.diffusion import DiffusionRefiner
from matsmith.engine.refining.features import is_soft
from matsmith.maps import enlarging, surface
from matsmith.maps.resizing import resize
from matsmith.maps.texture_set import TextureSet

MAX_DOUBLED_SIDE = 1023  # Larger maps already have the scales that a diffusion model knows.
CHOOSING_SIDE = 512


class Baker:
    def __init__(self, drafter: Drafter) -> None:
        self.drafter, self.networks = drafter, drafter.networks
        self.checkpoint = drafter.checkpoint
        self._details: dict[torch.device, DetailRefiner] = {}

    def settle(self, draft: TextureSet, recipe: Recipe) -> Recipe:
        """With the defaults written out, and a surface that does not exist refused."""
        if recipe.detail == 0:
            return replace(recipe, refiner=None, surface=None, grain=None)
        refiner = recipe.refiner
        if refiner is None:
            large = max(draft.size) > MAX_DOUBLED_SIDE
            refiner = Refiner.DETAIL if large else self.checkpoint.defaults.refiner
        recipe = replace(recipe, refiner=refiner, detail=recipe.detail or DEFAULT_DETAIL)
        if refiner == Refiner.DIFFUSION:
            return replace(recipe, surface=None, grain=None)
        return replace(
            recipe,
            surface=recipe.surface and self.detail.catalogue.named(recipe.surface),
            grain=DEFAULT_GRAIN if recipe.grain is None else recipe.grain,
        )

    def uses_model(self, recipe: Recipe) -> bool:
        if recipe.refiner == Refiner.DETAIL:
            return self.checkpoint.has(Part.DETAIL)
        return recipe.refiner is not None

    def bake(self, draft: TextureSet, recipe: Recipe) -> TextureSet:
        """It has the draft's depth and statistics, so that it takes adjustments in the same way."""
        assert recipe.size
        maps = start = replace(draft, height=enlarging.without_terraces(draft.height))
        if size := _diffused_size(draft.size, recipe):
            maps = self.networks.recovering(lambda: self._diffuse(start, recipe, size))
        if recipe.refiner is None:
            maps = enlarging.resized(start, recipe.size)
        elif maps.size != recipe.size:
            maps = self._add_detail(maps, self._brief(start, recipe, diffused=bool(size)))
        surface.fill_in_blue(maps.normal)
        return replace(
            maps,
            recipe=recipe,
            fitted_depth=draft.depth,
            fitted_statistics=draft.statistics,
            extras=enlarging.extras(draft, recipe.size),
        )

    def crop(self, draft: TextureSet, recipe: Recipe, side: int) -> tuple[TextureSet, list[str]]:
        recipe = self.settle(draft, replace(recipe, refiner=Refiner.DETAIL, detail=None))
        start = replace(draft, height=enlarging.without_terraces(draft.height))
        brief = self._brief(start, recipe, diffused=False)
        maps = self._add_detail(start, brief, window=side)
        surface.fill_in_blue(maps.normal)
        return maps, [region.surface for region in brief.regions]

    def estimate(self, draft: TextureSet, recipe: Recipe) -> float:
        recipe, seconds = self.settle(draft, recipe), 0.0
        assert recipe.size
        if size := _diffused_size(draft.size, recipe):
            rate = self.networks.recovering(
                lambda: self._diffusion(draft, recipe).seconds_per_pixel()
            )
            seconds = rate * size[0] * size[1]
        if recipe.refiner and size != recipe.size:
            seconds += self.detail.estimate(size or draft.size, recipe.size)
        return seconds

    @property
    def detail(self) -> DetailRefiner:
        if (device := self.networks.device) not in self._details:
            own = self.checkpoint.has(Part.DETAIL)
            checkpoint = self.checkpoint if own else Checkpoint(str(BUNDLED_FOLDER))
            self._details = {device: DetailRefiner(checkpoint, device, self.networks.dtype)}
        return self._details[device]

    def _add_detail(self, maps: TextureSet, brief: Brief, window: int | None = None) -> TextureSet:
        self.networks.make_room(working_bytes(maps.size, brief.size))
        return self.networks.recovering(lambda: self.detail.refine(maps, brief, window))

    def _brief(self, draft: TextureSet, recipe: Recipe, *, diffused: bool) -> Brief:
        assert recipe.size and recipe.grain is not None
        soft = _is_decoded(draft) or is_soft(draft)
        # A soft draft's finest octave is drawn anew, so it holds the bake at half its size.
        width, height = draft.size
        held = enlarging.resized(draft, (width // 2, height // 2)) if soft else draft
        regions = self._regions(draft, recipe)
        return Brief(
            recipe.size, regions, recipe.grain, recipe.seed, draft.depth, soft or diffused, held
        )

    def _regions(self, draft: TextureSet, recipe: Recipe) -> list[Region]:
        shrink = min(CHOOSING_SIDE / max(draft.size), 1)
        width, height = (max(round(side * shrink), 1) for side in draft.size)
        channels = np.dstack([resize(plane, width, height) for plane in draft.planes()])
        return self.detail.catalogue.regions(channels, recipe.prompt, recipe.surface)

    def _diffuse(self, draft: TextureSet, recipe: Recipe, size: Size) -> TextureSet:
        assert recipe.detail
        refiner, maps = self._diffusion(draft, recipe), TextureSet.empty(*size)
        channels = refiner.refine(draft.channels(), size, recipe.detail, recipe.seed)
        for number, plane in enumerate(maps.planes()):
            plane[:] = channels[..., number]
        return maps

    def _diffusion(self, draft: TextureSet, recipe: Recipe) -> DiffusionRefiner:
        text = bool(recipe.prompt.strip())
        picture = None if text else draft.picture()
        condition = self.networks.conditioner.positive(recipe.prompt, picture)
        return DiffusionRefiner(self.networks, condition, self.drafter.spare_channels(text=text))


def _is_decoded(maps: TextureSet) -> bool:
    """A large set that was restyled or redrawn has kept its own finest octaves."""
    is_draft = maps.recipe and maps.recipe.detail is None and max(maps.size) <= MAX_DOUBLED_SIDE
    return bool(maps.model and is_draft)


def _diffused_size(draft: Size, recipe: Recipe) -> Size | None:
    assert recipe.size
    if recipe.refiner == Refiner.BOTH:
        return min(2 * draft[0], recipe.size[0]), min(2 * draft[1], recipe.size[1])
    return recipe.size if recipe.refiner == Refiner.DIFFUSION else None
