"""Drafts that start from pixels: more like a parent, a parent restyled, or a photo matched."""

from functools import partial

from PIL import Image

from matsmith.contract.progress import Listener
from matsmith.contract.recipe import Recipe
from matsmith.engine.drafting import Drafter, Start
from matsmith.maps import sketching, tiling
from matsmith.maps.material import COLOUR, Material
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map

# Layouts change only under heavy noise, so half strength is three quarters of the schedule.
VARY_CURVE = 0.4
# At full strength: the share of the noise schedule that is run, and what the model may then add.
RESTYLE_NOISE, RESTYLE_FREEDOM = 0.7, 0.9
MATCH_NOISE, MATCH_FREEDOM = 0.5, 0.6


def derive(
    drafter: Drafter,
    recipe: Recipe,
    seeds: list[int],
    photo: Image.Image | None,
    parent: Material | None,
    progress: Listener,
    label: str,
) -> list[Map]:
    """H x W x 8 channels for each seed of a settled recipe, whatever its operation."""
    size, strength = drafter.size(recipe), recipe.strength or 0
    source = resize(parent.channels(), *size) if parent else None
    if parent and not (photo or recipe.prompt.strip()):
        photo = parent.picture()
    draft = partial(drafter.channels, recipe, seeds, photo, progress)
    if recipe.operation == "generate":
        return draft(label)
    if recipe.operation == "vary":
        assert source is not None
        return draft(label, Start([source] * len(seeds), strength**VARY_CURVE))

    looks = draft(f"{label}: the look")
    if source is not None:
        sketches = [sketching.recoloured(source, look) for look in looks]
        noise, freedom = RESTYLE_NOISE, RESTYLE_FREEDOM
    else:
        assert photo
        colour = tiling.prepare(photo, size)
        sketches = [sketching.from_colour(colour, look) for look in looks]
        noise, freedom = MATCH_NOISE, MATCH_FREEDOM
    answers = draft(f"{label}: the layout", Start(sketches, noise * strength))
    held = [
        sketching.hold(*pair, freedom * strength) for pair in zip(sketches, answers, strict=True)
    ]
    if source is None:
        for channels in held:
            channels[..., COLOUR] = colour
    return held
