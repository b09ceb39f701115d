"""A bake: which refiner takes a draft how far."""

from dataclasses import replace

from matsmith.contract.recipe import DEFAULT_DETAIL, Recipe
from matsmith.engine.drafting import Drafter
from matsmith.engine.refining.diffusion import DiffusionRefiner
from matsmith.maps import enlarging, surface
from matsmith.maps.channels import COLOUR, HEIGHT, METALLIC, NORMAL_XY, ROUGHNESS
from matsmith.maps.texture_set import TextureSet


class Baker:
    def __init__(self, drafter: Drafter) -> None:
        self.drafter, self.networks = drafter, drafter.networks

    def settle(self, draft: TextureSet, recipe: Recipe) -> Recipe:
        return replace(recipe, detail=DEFAULT_DETAIL if recipe.detail is None else recipe.detail)

    def uses_model(self, recipe: Recipe) -> bool:
        return bool(recipe.detail)

    def bake(self, draft: TextureSet, recipe: Recipe) -> TextureSet:
        """It has the draft's depth and statistics, so that it takes adjustments in the same way."""
        size, detail, low = recipe.size, recipe.detail, draft.channels()
        assert size
        if detail:
            channels = self.networks.finite(
                lambda: self._diffusion(draft, recipe).refine(low, size, detail, recipe.seed)
            )
        else:
            channels = enlarging.add_detail(low, enlarging.enlarge(low, size), size, 1)
        return TextureSet(
            channels[..., COLOUR],
            surface.complete_normal_map(channels[..., NORMAL_XY]),
            channels[..., HEIGHT],
            channels[..., ROUGHNESS],
            channels[..., METALLIC],
            recipe=recipe,
            fitted_depth=draft.depth,
            fitted_statistics=draft.statistics,
        )

    def estimate(self, draft: TextureSet, recipe: Recipe) -> float:
        assert recipe.size
        rate = self.networks.finite(lambda: self._diffusion(draft, recipe).seconds_per_pixel())
        return rate * recipe.size[0] * recipe.size[1]

    def _diffusion(self, draft: TextureSet, recipe: Recipe) -> DiffusionRefiner:
        text = bool(recipe.prompt.strip())
        picture = None if text else draft.picture()
        condition = self.networks.conditioner.positive(recipe.prompt, picture)
        return DiffusionRefiner(self.networks, condition, self.drafter.spare_channels(text=text))
