"""Finds the faces and the joints of the maps that a layer shows."""

from functools import lru_cache

import bpy
import numpy as np

from matsmith.contract.parts import SIDE, Parts, find_parts, places

from . import images, pixels, shown
from .tree import Layer

ROLES = ("height", "basecolor", "roughness", "normal")  # In the order of the features.


def parts_of(layer: Layer) -> Parts:
    found = shown.maps_of(layer).images
    sample = np.dstack([_features(found.get(role), role) for role in ROLES])
    return _parts(sample.astype(np.float32).tobytes(), layer.joint_spread)


@lru_cache(maxsize=16)
def _parts(sample: bytes, spread: float) -> Parts:
    """Dragging a colour asks for the same many times a second."""
    return find_parts(np.frombuffer(sample, np.float32).reshape(SIDE * SIDE, -1).T.tolist(), spread)


def _features(image: bpy.types.Image | None, role: str) -> np.ndarray:
    if image is None or not image.size[0]:
        return np.zeros((SIDE, SIDE, 3 if role == "basecolor" else 1))
    if stamp := images.stamp(image):
        state = stamp, image.colorspace_settings.name, image.alpha_mode, shown.reloads(image)
        return _cached(image.session_uid, role, state)
    return _sampled(image, role)


@lru_cache(maxsize=48)
def _cached(uid: int, role: str, _: object) -> np.ndarray:
    return _sampled(images.by_uid(uid), role)


def _sampled(image: bpy.types.Image, role: str) -> np.ndarray:
    where = np.ix_(places(image.size[1]), places(image.size[0]))
    values = pixels.convert(image, pixels.raw(image)[::-1][where], role)
    if role == "normal":
        return np.square(values[..., :2] * 2 - 1).sum(axis=2)
    return pixels.to_linear(values) if role == "basecolor" else values
