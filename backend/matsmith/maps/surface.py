"""Surface maths on periodic maps.

Arrays are indexed [row, column] with row 0 on top. Normals are OpenGL: +X is right, +Y is up.
Lengths are in tile widths.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Map = NDArray[np.floating[Any]]

# Keeps slopes finite where a normal lies almost in the surface (84 degrees).
MIN_Z = 0.1
ROUNDED_UNIT = 1.02  # The squared length that 8-bit rounding can give a unit vector.
BAND = 16  # Rows at a time, which stay in the cache.
# Or the few near-vertical normals in a joint would decide the depth of a whole wall.
MAX_FITTED_SLOPE = 1.5


def normals_from_xy(xy: Map) -> Map:
    """Unit normals, H x W x 3 in -1..1, from their X and Y."""
    x, y = xy[..., 0], xy[..., 1]
    squared = x * x + y * y
    z = np.sqrt(np.maximum(1 - squared, MIN_Z**2))
    length = np.sqrt(squared + z * z)
    return _vectors(x / length, y / length, z / length)


def _vectors(*planes: Map) -> Map:
    """Along the last axis, but with each plane contiguous, on which numpy is much faster."""
    return np.moveaxis(np.stack(planes), 0, -1)


def complete_normal_map(xy: Map) -> Map:
    """A normal map, in 0..1, from its red and green. They stay as they are if they can be a unit's.

    So reading a saved map changes none of its stored values.
    """
    normal = np.empty((*xy.shape[:2], 3), np.float32)
    normal[..., :2] = xy
    fill_in_blue(normal, ROUNDED_UNIT)
    return normal


def fill_in_blue(normal: Map, longest: float = 1.0) -> None:
    """In place. Red and green are shortened where their squares add up to more than `longest`."""
    for top in range(0, len(normal), BAND):
        band = normal[top : top + BAND]
        quarter = np.square(band[..., 0] - 0.5) + np.square(band[..., 1] - 0.5)
        band[..., 2] = np.sqrt(np.maximum(0.25 - quarter, 0)) + 0.5
        if (steep := quarter > longest / 4).any():
            band[steep] = normals_from_xy(band[steep] * 2 - 1) * 0.5 + 0.5


def slopes(normals: Map) -> tuple[Map, Map]:
    """Rise over run to the right and upwards."""
    z = -np.maximum(normals[..., 2], MIN_Z)
    return normals[..., 0] / z, normals[..., 1] / z


def normals_from_slopes(right: Map, up: Map) -> Map:
    z = 1 / np.sqrt(1 + right * right + up * up)
    return _vectors(-right * z, -up * z, z)


def level(normals: Map) -> Map:
    """Remove the constant tilt. A surface that tiles has no mean slope."""
    right, up = slopes(normals)
    return normals_from_slopes(right - right.mean(), up - up.mean())


def integrate(normals: Map) -> Map:
    """The periodic, zero-mean height whose slopes are nearest to the normals' (least squares)."""
    rows, columns = normals.shape[:2]
    right, up = slopes(normals)
    kx = (2 * np.pi * columns * np.fft.rfftfreq(columns)).astype(np.float32)[None, :]
    ky = (-2 * np.pi * columns * np.fft.fftfreq(rows)).astype(np.float32)[:, None]
    power = kx**2 + ky**2
    power[0, 0] = 1
    spectrum = -1j * (kx * np.fft.rfft2(right) + ky * np.fft.rfft2(up)) / power
    return np.fft.irfft2(spectrum, s=(rows, columns)).astype(np.float32)


def gradient(height: Map) -> tuple[Map, Map]:
    """The change over one tile width, to the right and upwards."""
    per_step = height.shape[1] / 2
    return (
        (np.roll(height, -1, axis=1) - np.roll(height, 1, axis=1)) * per_step,
        (np.roll(height, 1, axis=0) - np.roll(height, -1, axis=0)) * per_step,
    )


def fit_depth(height: Map, normals: Map) -> float:
    """The distance from height 0 to height 1 that best explains the normals.

    The fit is on slopes. Fitting heights would hand the result to the few longest waves, which
    normals record worst. A height map that says nothing about the normals gets no depth.
    """
    across, upward = gradient(height)
    right, up = (slope.clip(-MAX_FITTED_SLOPE, MAX_FITTED_SLOPE) for slope in slopes(normals))
    agreement = float((across * right + upward * up).mean())
    # The floor is the slope of a height that varies by about one 8-bit level across the tile.
    return max(agreement, 0.0) / (float((across**2 + upward**2).mean()) + 1e-4)


def stretch(values: Map) -> Map:
    """Rescale to 0..1. A constant map becomes 0.5."""
    low, high = float(values.min()), float(values.max())
    return (values - low) / (high - low) if high > low else np.full_like(values, 0.5)
