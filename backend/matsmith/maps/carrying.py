"""Between large maps and the small ones that a model draws: carrying its changes back up."""

from dataclasses import replace

import numpy as np

from matsmith.contract.recipe import Size
from matsmith.maps import surface
from matsmith.maps.channels import COLOUR, HEIGHT, METALLIC, ROUGHNESS
from matsmith.maps.colour import LUMINANCE
from matsmith.maps.resizing import resample, resize
from matsmith.maps.sketching import blur
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import TextureSet

FINE_PIXELS = 2  # The blur that leaves the finest of what the small maps show.
MOST_GAIN, LEAST_ROUGHNESS_GAIN = 2.0, 0.6


def is_finer(maps: TextureSet, size: Size) -> bool:
    """Whether they hold detail that that size cannot show."""
    return max(maps.size) > max(size)


def small_channels(maps: TextureSet, size: Size) -> Map:
    """H x W x 8."""
    return np.dstack([resize(plane, *size) for plane in maps.planes()])


def changed(maps: TextureSet, change: Map) -> TextureSet:
    """With H x W x 8 changes of any size added. Their own detail stays as it is."""
    result = TextureSet.empty(*maps.size)
    for number, (plane, old) in enumerate(zip(result.planes(), maps.planes(), strict=True)):
        np.clip(old + resample(change[..., number], *maps.size), 0, 1, out=plane)
    surface.fill_in_blue(result.normal)
    return maps.with_maps(result.maps)


def restyled(maps: TextureSet, before: Map, after: Map) -> TextureSet:
    """The large maps, as their small channels changed.

    They keep their fine relief. Their fine colour and finish follow the old ones as the small
    maps' do, so that an edge stays sharp and nothing of the old hue is left.
    """
    change = after - before
    # A decoder's noise in the height, enlarged, would be lumps in a displaced surface.
    change[..., HEIGHT] = blur(change[..., HEIGHT, None], FINE_PIXELS / after.shape[1])[..., 0]
    result = replace(changed(maps, change), fitted_statistics=None, photo=None)
    shades = maps.basecolor @ LUMINANCE, before[..., COLOUR] @ LUMINANCE
    sources: dict[int, tuple[Map, Map]] = dict.fromkeys(range(COLOUR.stop), shades)
    sources |= {n: (maps.planes()[n], before[..., n]) for n in (ROUGHNESS, METALLIC)}
    for number, (large, small) in sources.items():
        pair = np.dstack([small, after[..., number]])
        old, new = np.moveaxis(pair - blur(pair, FINE_PIXELS / pair.shape[1]), 2, 0)
        least = LEAST_ROUGHNESS_GAIN if number == ROUGHNESS else -MOST_GAIN
        gain = float(np.clip((old * new).mean() / ((old * old).mean() + 1e-7), least, MOST_GAIN))
        smooth = resample(after[..., number] - gain * small, *maps.size)
        np.clip(smooth + gain * large, 0, 1, out=result.planes()[number])
    return result
