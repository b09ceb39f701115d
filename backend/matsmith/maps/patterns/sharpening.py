"""A pattern's bake: the faces are enlarged without their joints, which are then drawn anew.

The joints' look is read from the draft, so paint on it is kept, and so is a place that has none.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from matsmith.contract.recipe import Size
from matsmith.maps import surface
from matsmith.maps.channels import COLOUR, HEIGHT, NORMAL_XY
from matsmith.maps.masks import nearest_of
from matsmith.maps.patterns.drawing import Outline
from matsmith.maps.patterns.laying import BEVEL, FLOOR, TOP, rise
from matsmith.maps.resizing import resample
from matsmith.maps.sketching import blur
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import TextureSet

RIM = 1.3  # The draft's pixels beyond a bevel that still show the joint.
REACH = 1.2  # In the draft's pixels: how far along a joint its look is averaged.
ABSENT, PRESENT = 0.2, 0.5  # Of the depth that joints are laid with.
# The sand in a joint: its coarsest grain in joint widths, its share of the colour, and its slope.
SAND_SIZE, SAND_SHADE, SAND_SLOPE = 0.3, 0.05, 0.15


def sharpened(
    draft: TextureSet,
    coarse: Outline,
    fine: Outline,
    bake: Callable[[TextureSet], TextureSet],
    sand: float,
    seed: int,
) -> TextureSet:
    """`coarse` is the layout at the draft's size, and `fine` at the bake's."""
    channels, clear = draft.channels(), coarse.distance > BEVEL * coarse.joint + RIM
    if not clear.any():
        return bake(draft)
    faces = nearest_of(channels, clear)
    joints = _joint_look(channels, faces, 1 - coarse.faces)
    joints[..., HEIGHT] = _joint_look(channels, faces, 1 - rise(coarse))[..., HEIGHT]
    sunk = blur((faces - joints)[..., HEIGHT, None], REACH / draft.size[0])[..., 0] / (TOP - FLOOR)
    present = ((sunk - ABSENT) / (PRESENT - ABSENT)).clip(0, 1)
    bare = TextureSet.from_channels(channels + (faces - channels) * present[..., None])
    baked = bake(
        replace(
            draft.with_maps(bare.maps), fitted_depth=draft.depth, fitted_statistics=draft.statistics
        )
    )
    _sink(baked, fine, joints, resample(present, *baked.size).clip(0, 1), sand, seed)
    return baked


def _joint_look(channels: Map, faces: Map, share: Map) -> Map:
    """Least squares for what, over that share of each pixel, would give the draft."""
    share, width = share[..., None], REACH / share.shape[1]
    seen = blur((channels - faces * (1 - share)) * share, width)
    return (seen + faces * 1e-3) / (blur(share * share, width).clip(0) + 1e-3)


def _sink(
    baked: TextureSet, fine: Outline, joints: Map, present: Map, sand: float, seed: int
) -> None:
    """In place."""
    planes, covered = baked.planes(), (1 - fine.faces) * present
    grains = _sand(baked.size, SAND_SIZE * fine.joint, seed) * sand
    for number in set(range(len(planes))) - {HEIGHT, *range(NORMAL_XY.start, NORMAL_XY.stop)}:
        look = resample(joints[..., number], *baked.size)
        if number < COLOUR.stop:
            look *= 1 + SAND_SHADE * grains
        planes[number] += (look.clip(0, 1) - planes[number]) * covered
    lowered = (1 - rise(fine)) * present
    cut = (resample(joints[..., HEIGHT], *baked.size).clip(0, 1) - baked.height) * lowered
    planes[HEIGHT] += cut
    # In heights, so that the sand has its slope whatever the size and the depth.
    cut += grains * lowered * (SAND_SLOPE * 3 / (max(baked.depth, 1e-3) * baked.size[0]))
    band = lowered > 0
    own = surface.slopes(surface.normals_from_xy(baked.normal[band][:, :2] * 2 - 1))
    right, up = (
        slope + added[band] * baked.depth
        for slope, added in zip(own, surface.gradient(cut), strict=True)
    )
    baked.normal[band] = surface.normals_from_slopes(right, up) * 0.5 + 0.5


def _sand(size: Size, coarsest: float, seed: int) -> Map:
    """Noise of about unit strength, from grains of that many pixels down to two."""
    chance = np.random.default_rng(seed)
    noise: Map = np.zeros((1, 1), np.float32)
    octaves = max(round(np.log2(max(coarsest, 2))), 1)
    for octave in range(octaves, 0, -1):
        width, height = (max(side >> octave, 1) for side in size)
        noise = resample(noise, width, height) + chance.standard_normal((height, width), np.float32)
    return resample(noise / octaves**0.5, *size)
