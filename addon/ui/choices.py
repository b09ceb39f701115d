"""The settings that decide a draft, as plain values."""

from collections.abc import Iterable
from typing import Any

import bpy

from matsmith.contract.errors import InputError
from matsmith.contract.recipe import DEFAULT_MODEL, STARTER_MODEL

CUSTOM_MODEL = "custom"
MAX_COUNT = 8
MODEL = ("model", "custom_model")
ALL = ("prompt", "negative", *MODEL, "quality", "seed", "strength", "photo_mode")


def settings_of(context: bpy.types.Context) -> Any:
    """They live on the material, and on the scene while the slot is empty."""
    obj = getattr(context, "object", None)
    return ((obj and obj.active_material) or context.scene).matsmith


def of(settings: Any, names: Iterable[str] = ALL) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in names}


def assign(settings: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        setattr(settings, name, value)


def for_model(name: str) -> dict[str, str]:
    if name in (DEFAULT_MODEL, STARTER_MODEL):
        return {"model": name}
    return {"model": CUSTOM_MODEL, "custom_model": name}


def model_of(values: dict[str, Any]) -> str:
    name: str = values["custom_model" if values["model"] == CUSTOM_MODEL else "model"].strip()
    if not name:
        raise InputError("Give the custom model's folder or hub id.")
    return str(bpy.path.abspath(name))
