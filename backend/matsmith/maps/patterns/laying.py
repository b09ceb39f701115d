"""Cutting units from a stock, and laying them on a drawing."""

import cv2
import numpy as np
from numpy.typing import NDArray

from matsmith.maps import surface
from matsmith.maps.channels import COLOUR, HEIGHT, NORMAL_XY, ROUGHNESS
from matsmith.maps.patterns.drawing import Drawing, Outline, offsets, tracing_size
from matsmith.maps.patterns.stock import Stock, liveliness
from matsmith.maps.resizing import resample
from matsmith.maps.surface import Map

FLOOR, TOP = 0.2, 0.7  # Heights.
DEPTH = 0.45  # Of a joint, in joint widths.
BEVEL = 0.2  # From a face's edge to its full height, in joint widths.
# How units differ: the standard deviations of brightness and warmth, as shares of the colour.
TONE, WARMTH = 0.1, 0.02
ROUGHNESS_SPREAD, HEIGHT_SPREAD, TILT = 0.03, 0.03, 0.012
MOST_RELIEF = 0.05


def rise(drawing: Outline) -> Map:
    """0 on a joint's floor and 1 on a face, through a half at the face's edge."""
    ramp = (drawing.distance / (2 * max(BEVEL * drawing.joint, 0.8)) + 0.5).clip(0, 1)
    return ramp * ramp * (3 - 2 * ramp)


def lay(stock: Stock, drawing: Drawing, chance: np.random.Generator) -> Map:
    """H x W x 8 channels."""
    width, count = drawing.unit.shape[1], len(drawing.grains)
    x, y = offsets(drawing.unit, drawing.centres)
    texture = _cut(stock, drawing, x, y, chance)

    def varied(spread: float) -> Map:
        """Evenly spaced values in a random order, so that no two units have the same."""
        return (chance.permutation(np.linspace(-1, 1, count)) * spread * 3**0.5)[drawing.unit]

    faces = stock.face + texture
    warmth = varied(WARMTH)[..., None] * np.array([1, 0, -1])
    faces[..., COLOUR] *= 1 + liveliness(stock.face) * (varied(TONE)[..., None] + warmth)
    faces[..., ROUGHNESS] += varied(ROUGHNESS_SPREAD)
    result = stock.joint + (faces - stock.joint) * drawing.faces[..., None]

    depth, raised = DEPTH * drawing.joint / width / (TOP - FLOOR), rise(drawing)
    relief = texture[..., HEIGHT] * stock.depth / stock.shrink / depth
    relief *= min(MOST_RELIEF / (relief.std() + 1e-6), 1)
    level = TOP + varied(HEIGHT_SPREAD)
    right, up = surface.gradient(FLOOR + (level - FLOOR) * raised)
    own = surface.slopes(surface.normals_from_xy(texture[..., NORMAL_XY] * 2))
    right, up = (
        bevel * depth + (slope + varied(TILT)) * raised
        for bevel, slope in zip((right, up), own, strict=True)
    )
    result[..., HEIGHT] = FLOOR + (level + relief - FLOOR) * raised
    result[..., NORMAL_XY] = surface.normals_from_slopes(right, up)[..., :2] * 0.5 + 0.5
    return result.astype(np.float32).clip(0, 1)


def laid_faces(height: Map) -> NDArray[np.bool]:
    """The faces of a laid pattern, traced from its height."""
    return resample(height, *tracing_size((height.shape[1], height.shape[0]))) > (FLOOR + TOP) / 2


def _cut(stock: Stock, drawing: Drawing, x: Map, y: Map, chance: np.random.Generator) -> Map:
    """Each unit from its own place in the stock, turned so that the grain runs along it."""
    count = len(drawing.grains)
    turns = stock.grain - drawing.grains + np.pi * chance.integers(0, 2, count)
    # A unit that runs right round the tile meets itself, so its cut has to tile as the stock does.
    height, width = drawing.unit.shape
    endless = np.isin(
        range(count), drawing.unit[(abs(x) > width / 2 - 1) | (abs(y) > height / 2 - 1)]
    )
    step = np.pi / 2 if width == height else np.pi
    turns = np.where(endless, np.round(turns / step) * step, turns)
    shrink = np.where(endless, 1, stock.shrink)[drawing.unit]
    cos, sin = np.cos(turns)[drawing.unit], np.sin(turns)[drawing.unit]
    starts = chance.uniform(0, stock.texture.shape[1::-1], (count, 2))[drawing.unit]
    u = (starts[..., 0] + shrink * (x * cos - y * sin)).astype(np.float32)
    v = (starts[..., 1] + shrink * (x * sin + y * cos)).astype(np.float32)
    planes = np.moveaxis(stock.texture, 2, 0)
    cut = np.dstack([cv2.remap(p, u, v, cv2.INTER_CUBIC, None, cv2.BORDER_WRAP) for p in planes])
    right, up = np.moveaxis(cut[..., NORMAL_XY], 2, 0)
    cut[..., NORMAL_XY] = np.dstack([right * cos - up * sin, right * sin + up * cos])
    return np.asarray(cut, np.float32)
