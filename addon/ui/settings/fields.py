"""Kinds of property that several settings share."""

from collections.abc import Callable
from typing import Any

import bpy

from ... import paths
from ...material import sets, upgrading
from ...material.tree import find, value

FIXED: dict[str, Any] = {"options": set()}  # Not animated.
FACTOR = FIXED | {"min": 0, "max": 1, "subtype": "FACTOR"}


def wired(settings: Any) -> bool:
    return bool(isinstance(settings.id_data, bpy.types.Material) and sets.active(settings))


def editable(settings: Any) -> bool:
    """Asked before every change to the nodes."""
    if is_wired := wired(settings):
        upgrading.upgrade(settings.id_data)
    return is_wired


def socket(
    role: str, name: str, default: Any, then: Callable[[Any], None] = lambda _: None
) -> dict[str, Any]:
    """A setting that is a node's input, so that the panel and the node never disagree."""

    def get(settings: Any) -> Any:
        return value(settings, role, name, default) if wired(settings) else default

    def put(settings: Any, number: Any) -> None:
        if editable(settings) and (node := find(settings, role)):
            node.inputs[name].default_value = number
            then(settings)

    return FIXED | {"get": get, "set": put, "default": default}


def in_millimetres(name: str) -> dict[str, Any]:
    """Another property's length. Blender would show a few millimetres as metres."""

    def per_unit() -> float:
        return float(1000 * bpy.context.scene.unit_settings.scale_length)

    return FIXED | {
        "get": lambda settings: getattr(settings, name) * per_unit(),
        "set": lambda settings, length: setattr(settings, name, length / per_unit()),
    }


def aliased(name: str, hide: Callable[[str], str], default: str = "") -> dict[str, Any]:
    """A path that the panel shows, while the file stores only the alias in another property."""

    def get(settings: Any) -> str:
        path = paths.reveal(getattr(settings, name))
        return default if path is None else path

    def put(settings: Any, path: str) -> None:
        setattr(settings, name, hide(path))

    return {"get": get, "set": put, "default": default}
