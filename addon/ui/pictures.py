"""What the panel draws by itself, at once and with no worker. Rows run from the bottom up."""

from typing import Any

import numpy as np

from matsmith.contract.patterns import Layout

from ..material import pixels, samples, sets

SIDE = 256
LIGHT, SKY = np.array([-0.55, 0.55, 0.63]), 0.45  # From the upper left, as on the ball.
MARKED = np.array([1.0, 0.25, 0.6, 0.55], np.float32)  # Of what a mask covers, with its opacity.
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


def marked(picture: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return picture + (MARKED[:3] - picture) * mask[..., None] * MARKED[3]


def pattern(layout: Layout, seed: int, side: int = 2 * SIDE) -> np.ndarray:
    """Each unit has a grey of its own."""
    picture, units = np.full((side, side, 3), JOINT_GREY), layout.units(seed)
    greys = np.random.default_rng(0).uniform(*FACE_GREYS, len(units))
    for unit, grey in zip(units, greys, strict=True):
        corners = np.array(unit.face) * side - 0.5
        low, high = np.ceil(corners.min(axis=0)), np.floor(corners.max(axis=0))
        y, x = np.mgrid[int(low[1]) : int(high[1]) + 1, int(low[0]) : int(high[0]) + 1]
        inside = np.ones(x.shape, bool)
        for (ax, ay), (bx, by) in zip(corners, np.roll(corners, -1, axis=0), strict=True):
            inside &= (bx - ax) * (y - ay) >= (by - ay) * (x - ax)
        picture[y[inside] % side, x[inside] % side] = grey
    return picture[::-1]
