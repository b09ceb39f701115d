"""Ambient occlusion from the relief."""

import math

import numpy as np

from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map

# Occlusion is soft, so larger maps gain nothing from being traced in full.
MAX_SIDE = 1024
# Sixteen, nearly even, along which every step lands on a pixel.
DIRECTIONS = [(y, x) for y in range(-2, 3) for x in range(-2, 3) if math.gcd(y, x) == 1]
REACH = 0.1  # In tile widths.


def ambient_occlusion(height: Map, depth: float) -> Map:
    """The cosine-weighted share of the sky that each point sees. `depth` is in tile widths."""
    rows, columns = height.shape
    shrink = min(MAX_SIDE / max(rows, columns), 1)
    width = max(round(columns * shrink), 1)
    relief = resize(height, width, max(round(rows * shrink), 1)) * np.float32(depth * width)
    reach = max(REACH * width, 3)
    visible = np.zeros_like(relief)
    for down, across in DIRECTIONS:
        horizon = np.zeros_like(relief)  # The tangent of its elevation.
        length = math.hypot(down, across)
        for count in set(np.geomspace(1, reach / length, 7).astype(int).tolist()):
            rise = np.roll(relief, (down * count, across * count), axis=(0, 1)) - relief
            np.maximum(horizon, rise / (length * count), out=horizon)
        visible += 1 / (1 + horizon * horizon)
    return resize(visible / len(DIRECTIONS), columns, rows)
