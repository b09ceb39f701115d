"""What the panel draws by itself, at once and with no worker. Rows run from the bottom up."""

from functools import lru_cache
from typing import Any

import bpy
import numpy as np

from matsmith.contract.patterns import Layout

from ..material import images, pixels, samples, sets
from . import framing

SIDE = 256
LIGHT, SKY = np.array([-0.55, 0.55, 0.63]), 0.45  # From the upper left, as on the ball.
MARK, MARK_OPACITY = np.array([0.1, 0.8, 1.0], np.float32), 0.55  # Over what a mask covers.
OUTSIDE = 0.4  # The brightness of what a photo's corners leave out.
JOINT_GREY, FACE_GREYS = 0.12, (0.62, 0.85)


def shape_of(stored: Any, side: int) -> tuple[int, int]:
    """The rows and columns of a picture of the tile, whose longer side is given."""
    record = sets.record_of(stored)
    scale = side / max(record.width, record.height)
    return max(round(record.height * scale), 1), max(round(record.width * scale), 1)


def flat(stored: Any, side: int = SIDE) -> np.ndarray:
    """One tile under a light that shows its relief. A level face has its own colour."""
    shape = shape_of(stored, side)

    def read(role: str, missing: tuple[float, ...]) -> np.ndarray:
        if (image := getattr(stored, role)) is None:
            return np.full((*shape, 3), missing)
        was_loaded = image.has_data
        values = samples.shrunk(image, role, shape) if image.size[0] else None
        if not was_loaded:
            image.buffers_free()  # Or each variant's maps would stay decoded.
        return np.full((*shape, 3), missing) if values is None else values

    normals = read("normal", (0.5, 0.5, 1)) * 2 - 1
    light = (SKY + (normals @ LIGHT).clip(0)) / (SKY + LIGHT[2])
    return read("basecolor", (0.5, 0.5, 0.5)) * light[..., None] ** (1 / 2.2)


def tiled(stored: Any) -> np.ndarray:
    return np.tile(flat(stored, SIDE // 2), (2, 2, 1))


def ball(stored: Any) -> np.ndarray | None:
    if not (image := stored.thumbnail) or not image.size[0]:
        return None
    return pixels.premultiplied(image).reshape(image.size[1], image.size[0], 4)


def marked(picture: np.ndarray, mask: np.ndarray, colour: np.ndarray = MARK) -> np.ndarray:
    return picture + (colour - picture) * mask[..., None] * MARK_OPACITY


def pattern(layout: Layout, seed: int, side: int = 2 * SIDE) -> np.ndarray:
    """Each unit has a grey of its own."""
    picture, units = np.full((side, side, 3), JOINT_GREY), layout.units(seed)
    greys = np.random.default_rng(0).uniform(*FACE_GREYS, len(units))
    for unit, grey in zip(units, greys, strict=True):
        corners = np.array(unit.face) * side - 0.5
        low, high = np.ceil(corners.min(axis=0)), np.floor(corners.max(axis=0))
        y, x = np.mgrid[int(low[1]) : int(high[1]) + 1, int(low[0]) : int(high[0]) + 1]
        inside = framing.depth_inside(corners, x, y) >= 0
        picture[y[inside] % side, x[inside] % side] = grey
    return picture[::-1]


def framed(uid: int, corners: np.ndarray) -> np.ndarray | None:
    """A stored photo, dimmed outside an outline through the corners."""
    if (photo := images.by_uid(uid)) is None:
        return None
    small, scale = _small(uid, images.stamp(photo))
    y, x = np.mgrid[: small.shape[0], : small.shape[1]] + 0.5
    depth = framing.depth_inside(corners * scale, x, y)[::-1, :, None]
    line = (1.5 - np.abs(depth)).clip(0, 1)
    return np.where(depth > 0, small, small * OUTSIDE) * (1 - line) + line


@lru_cache(maxsize=4)
def _small(uid: int, _: object) -> tuple[np.ndarray, float]:
    """Blender shrinks a copy, as a phone's photo would take hundreds of megabytes as floats."""
    copy = images.by_uid(uid).copy()
    try:
        scale = SIDE / max(copy.size)
        copy.scale(*(max(round(side * scale), 1) for side in copy.size))
        return pixels.as_photo(copy)[..., :3], scale
    finally:
        bpy.data.images.remove(copy)
