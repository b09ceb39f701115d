"""Ambient occlusion from the relief."""

import math

import numpy as np

from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map

# Occlusion is soft, so larger maps gain nothing from being traced in full.
MAX_SIDE = 1024
DIRECTIONS = 12
REACH = 0.1  # In tile widths.


def ambient_occlusion(height: Map, depth: float) -> Map:
    """The cosine-weighted share of the sky that each point sees. `depth` is in tile widths."""
    rows, columns = height.shape
    shrink = min(MAX_SIDE / max(rows, columns), 1)
    width = max(round(columns * shrink), 1)
    relief = resize(height, width, max(round(rows * shrink), 1)) * np.float32(depth * width)
    distances = np.geomspace(1.5, max(REACH * width, 2), 10)
    visible = np.zeros_like(relief)
    for angle in np.arange(DIRECTIONS) * (2 * math.pi / DIRECTIONS):
        horizon = np.zeros_like(relief)  # The tangent of its elevation.
        for step in {(round(d * math.sin(angle)), round(d * math.cos(angle))) for d in distances}:
            rise = np.roll(relief, step, axis=(0, 1)) - relief
            np.maximum(horizon, rise / math.hypot(*step), out=horizon)
        visible += 1 / (1 + horizon * horizon)
    return resize(visible / DIRECTIONS, columns, rows)
