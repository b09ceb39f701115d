"""Cutting units from a stock, and laying them on a drawing."""

import cv2
import numpy as np

from matsmith.maps import surface
from matsmith.maps.channels import COLOUR, HEIGHT, NORMAL_XY, ROUGHNESS
from matsmith.maps.colour import LUMINANCE
from matsmith.maps.patterns.drawing import Drawing, offsets
from matsmith.maps.patterns.stock import Stock
from matsmith.maps.surface import Map

FLOOR, TOP = 0.2, 0.7  # Heights.
DEPTH = 0.45  # Of a joint, in joint widths.
BEVEL = 0.2  # From a face's edge to its full height, in joint widths.
SHRINK = 1.4  # A unit is smaller than what the model draws on a whole tile.
# How units differ: the standard deviations of brightness and warmth, as shares of the colour.
TONE, WARMTH, PALE_CALM = 0.11, 0.025, 0.8
ROUGHNESS_SPREAD, HEIGHT_SPREAD, TILT = 0.03, 0.03, 0.012
LEAST_TEXTURE, MOST_GAIN, MOST_RELIEF = 0.06, 3.0, 0.05


def rise(drawing: Drawing) -> Map:
    """0 on a joint's floor and 1 on a face, through a half at the face's edge."""
    ramp = (drawing.distance / (2 * max(BEVEL * drawing.joint, 0.8)) + 0.5).clip(0, 1)
    return ramp * ramp * (3 - 2 * ramp)


def lay(stock: Stock, drawing: Drawing, chance: np.random.Generator) -> Map:
    """H x W x 8 channels."""
    width, count = drawing.unit.shape[1], len(drawing.grains)
    x, y = offsets(drawing.unit, drawing.centres)
    texture = _cut(stock, drawing, x, y, chance)
    shade = float(stock.face[COLOUR] @ LUMINANCE)
    calm = 1 - PALE_CALM * shade**2
    contrast = (texture[..., COLOUR] @ LUMINANCE).std() / (shade + 0.05)
    texture[..., COLOUR] *= np.clip(LEAST_TEXTURE * calm / (contrast + 1e-6), 1, MOST_GAIN)

    def varied(spread: float) -> Map:
        """Evenly spaced values in a random order, so that no two units have the same."""
        return (chance.permutation(np.linspace(-1, 1, count)) * spread * 3**0.5)[drawing.unit]

    faces = stock.face + texture
    warmth = varied(WARMTH)[..., None] * np.array([1, 0, -1])
    faces[..., COLOUR] *= 1 + calm * (varied(TONE)[..., None] + warmth)
    faces[..., ROUGHNESS] += varied(ROUGHNESS_SPREAD)
    result = stock.joint + (faces - stock.joint) * drawing.faces[..., None]

    depth, raised = DEPTH * drawing.joint / width / (TOP - FLOOR), rise(drawing)
    relief = texture[..., HEIGHT] * stock.depth / SHRINK / depth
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


def _cut(stock: Stock, drawing: Drawing, x: Map, y: Map, chance: np.random.Generator) -> Map:
    """Each unit from its own place in the stock, turned so that the grain runs along it."""
    count = len(drawing.grains)
    turns = stock.grain - drawing.grains + np.pi * chance.integers(0, 2, count)
    cos, sin = np.cos(turns)[drawing.unit], np.sin(turns)[drawing.unit]
    starts = chance.uniform(0, stock.texture.shape[1::-1], (count, 2))[drawing.unit]
    u = (starts[..., 0] + SHRINK * (x * cos - y * sin)).astype(np.float32)
    v = (starts[..., 1] + SHRINK * (x * sin + y * cos)).astype(np.float32)
    planes = np.moveaxis(stock.texture, 2, 0)
    cut = np.dstack([cv2.remap(p, u, v, cv2.INTER_CUBIC, None, cv2.BORDER_WRAP) for p in planes])
    right, up = np.moveaxis(cut[..., NORMAL_XY], 2, 0)
    cut[..., NORMAL_XY] = np.dstack([right * cos - up * sin, right * sin + up * cos])
    return cut
