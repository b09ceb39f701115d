"""Enlarging a draft so that the result averages back down to it, whatever detail is added."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from matsmith.contract.recipe import Size
from matsmith.maps.channels import HEIGHT
from matsmith.maps.resizing import resample, resize
from matsmith.maps.sketching import blur
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import TextureSet

MAX_STAGE_RATIO = 4
ROUNDS = 3


def stages(draft: Sequence[int], size: Size) -> list[Size]:
    """The sizes to pass through. One leap would leave a gap below the new detail."""
    ratio = max(size[0] / draft[0], size[1] / draft[1])
    count = max(math.ceil(math.log(ratio, MAX_STAGE_RATIO) - 0.2), 1)
    divisors = (MAX_STAGE_RATIO**n for n in reversed(range(count)))
    return [(max(size[0] // n, draft[0]), max(size[1] // n, draft[1])) for n in divisors]


def enlarge(channels: Map, size: Size) -> Map:
    """H x W x C channels as C planes of `size`, with no new detail."""
    planes = np.empty((channels.shape[2], size[1], size[0]), np.float32)
    for number, plane in enumerate(planes):
        plane[:] = back_project(
            resample(channels[..., number], *size), channels[..., number], rounds=1
        )
    return planes


def add_detail(
    draft: Map,
    planes: Map,
    size: Size,
    shrink: float,
    check_cancelled: Callable[[], None] = lambda: None,
) -> Map:
    """H x W x C channels with the draft's low frequencies and the planes' high ones.

    A model paints relief as deep as on a whole tile. Features that are `shrink` times as wide
    keep their slope only if they are also `shrink` times as deep.
    """
    result = np.empty((len(planes), size[1], size[0]), np.float32)
    for number, plane in enumerate(planes):
        check_cancelled()
        low, plane = draft[..., number], resample(plane, *size)
        if number == HEIGHT:
            plane = plane * shrink + enlarge(low[..., None], size)[0] * (1 - shrink)
        result[number] = back_project(plane, low)
    return np.moveaxis(result, 0, 2)


def resized(maps: TextureSet, size: Size) -> TextureSet:
    """With no new detail. An enlargement averages back down to the maps."""
    result = TextureSet.empty(*size)
    for plane, source in zip(result.planes(), maps.planes(), strict=True):
        plane[:] = resample(source, *size)
        if plane.size > source.size:
            plane[:] = back_project(plane, source)
    return result


def extras(maps: TextureSet, size: Size) -> dict[str, Map]:
    """No network draws them. A cut-out's edge stays as few pixels wide as it was."""
    result = {role: resize(values, *size) for role, values in maps.extras.items()}
    if "opacity" in result and _is_cut_out(maps.extras["opacity"]):
        smooth, steepness = result["opacity"], max(size) / max(maps.size)
        # The level at which the holes keep their area, as small ones never get quite clear.
        level = np.quantile(smooth[::7, ::7], 1 - maps.extras["opacity"].mean()).clip(0.3, 0.7)
        result["opacity"] = ((smooth - np.float32(level)) * steepness + 0.5).clip(0, 1)
    return result


def _is_cut_out(opacity: Map) -> bool:
    """Whether it is partly clear only along the edges of its holes."""
    around = np.ones((5, 5), np.uint8)
    edge = cv2.morphologyEx((opacity > 0.5).astype(np.uint8), cv2.MORPH_GRADIENT, around)
    return bool(((np.abs(opacity - 0.5) < 0.4) & (edge == 0)).mean() < 0.005)


def without_terraces(height: Map) -> Map:
    """An 8-bit height, smoothed as far as its rounding allows. Any other is left as it is."""
    levels = height * 255
    if np.abs(levels[::7] - levels[::7].round()).max() > 1e-3:
        return height
    smooth = height[..., None]
    for pixels in (8, 4, 2, 1):
        moved = blur(smooth, pixels / height.shape[1])[..., 0] - height
        smooth = (height + moved.clip(-0.5 / 255, 0.5 / 255))[..., None]
    return smooth[..., 0].clip(0, 1)


def back_project(plane: Map, draft: Map, rounds: int = ROUNDS) -> Map:
    """Add, smoothly, whatever the plane's box average lacks of the draft."""
    for _ in range(rounds):
        missing = draft - resample(plane, *draft.shape[::-1])
        plane = plane + resample(missing, *plane.shape[::-1])
        np.clip(plane, 0, 1, out=plane)
    return plane
