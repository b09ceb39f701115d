"""Small grey copies of the maps that a layer shows, for all that is fitted to their pattern."""

from functools import lru_cache

import bpy
import numpy as np

from matsmith.contract.adjustments import LUMINANCE

from . import images, patterns, pixels, shown
from .tree import Layer

SIDE = 256


def grey(layer: Layer, role: str) -> np.ndarray:
    """SIDE x SIDE. A missing image gives an even one."""
    found = shown.source_of(layer)
    image = found.images.get(role)
    if image is None or not image.size[0]:
        return np.full((SIDE, SIDE), 0.5)
    if stamp := images.stamp(image):
        state = stamp, image.colorspace_settings.name, shown.reloads(image)
        return _cached(image.session_uid, role, state)
    return _shrunk(image, role)


def heights(layer: Layer) -> tuple[float, float]:
    """The mean, and a deviation that can be divided by."""
    values = grey(layer, "height")
    return float(values.mean()), max(float(values.std()), 0.01)


def pattern(layer: Layer) -> patterns.Pattern:
    return _pattern(
        *(grey(layer, role).astype(np.float32).tobytes() for role in ("height", "basecolor"))
    )


@lru_cache(maxsize=16)
def _pattern(height: bytes, luminance: bytes) -> patterns.Pattern:
    return patterns.find(
        *(np.frombuffer(each, np.float32).reshape(SIDE, SIDE) for each in (height, luminance))
    )


@lru_cache(maxsize=48)
def _cached(uid: int, role: str, _: object) -> np.ndarray:
    return _shrunk(images.by_uid(uid), role)


def shrunk(image: bpy.types.Image, role: str, shape: tuple[int, int]) -> np.ndarray:
    return resampled(pixels.as_map(image, role, max(min(image.size) // (2 * max(shape)), 1)), shape)


def resampled(values: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """To so many rows and columns: by means where it shrinks, and by repeats where it grows."""
    for axis, side in enumerate(shape):
        starts = np.arange(side) * values.shape[axis] // side
        counts = np.diff(starts, append=values.shape[axis]).clip(1)
        values = (np.add.reduceat(values, starts, axis).swapaxes(axis, -1) / counts).swapaxes(
            axis, -1
        )
    return values


def _shrunk(image: bpy.types.Image, role: str) -> np.ndarray:
    values = shrunk(image, role, (SIDE, SIDE))
    return values @ LUMINANCE if role == "basecolor" else values.reshape(SIDE, SIDE)
