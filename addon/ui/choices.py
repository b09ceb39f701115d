"""The settings that decide a draft, as plain values, and the models that they name."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import bpy

from matsmith.contract.errors import InputError
from matsmith.contract.models import DEFAULT_MODEL, STARTER_MODEL, Model, Origin

from .. import paths
from ..material import images, sets
from ..material.tree import Layer, active_layer

CUSTOM_MODEL, AUTOMATIC = "custom", "auto"
MAX_COUNT = 8
MODEL = ("model", "model_alias")
ALL = ("prompt", "negative", *MODEL, "quality", "seed", "strength", "photo_mode", "photo_strength")


def settings_of(context: bpy.types.Context) -> Any:
    """They live on the material's active layer, and on the scene while the slot is empty."""
    obj = getattr(context, "object", None)
    return active_layer((obj and obj.active_material) or context.scene)


def of(settings: Any, names: Iterable[str] = ALL) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in names}


def assign(settings: Any, values: dict[str, Any]) -> None:
    for name, value in values.items():
        setattr(settings, name, value)


def keep(settings: Any, names: Iterable[str]) -> Callable[[Any], None]:
    """Returns what gives them to another layer, even after undo has replaced the images."""
    values = of(settings, names)
    uids = {n: v.session_uid for n, v in values.items() if isinstance(v, bpy.types.Image)}

    def restore(layer: Any) -> None:
        assign(layer, values | {name: images.by_uid(uid) for name, uid in uids.items()})

    return restore


def inherited_model(settings: Any, panel: Any) -> dict[str, Any]:
    """A material whose model has never been chosen takes the panel's."""
    return {} if settings.is_property_set("model") else of(panel, MODEL)


def for_model(location: str) -> dict[str, str]:
    """From a location or its alias."""
    if location in (DEFAULT_MODEL, STARTER_MODEL):
        return {"model": location}
    is_alias = location.startswith(paths.PREFIX)
    return {
        "model": CUSTOM_MODEL,
        "model_alias": location if is_alias else paths.hide_model(location),
    }


def for_maker(variant: Any) -> dict[str, str]:
    """The model that made a variant. A folder is never taken for another model of its name."""
    model = sets.record_of(variant.draft).model
    if variant.location or model is None:
        return for_model(variant.location) if variant.location else {}
    return for_model(paths.unknown(model.name) if model.origin == Origin.FOLDER else model.name)


def alias_of(values: dict[str, Any]) -> str:
    """The chosen model, as a .blend may store it."""
    return str(values["model_alias" if values["model"] == CUSTOM_MODEL else "model"].strip())


def location_of(values: dict[str, Any]) -> str:
    if not (alias := alias_of(values)):
        raise InputError("Give the custom model's folder or hub id.")
    if (location := paths.reveal(alias)) is None:
        raise InputError(
            f"The model is in a folder called {paths.name_of(alias)!r}, which this computer does "
            "not know. Give that folder as the Checkpoint, under Model."
        )
    return str(bpy.path.abspath(location.strip()))


def refiner_of(layer: Layer, given: dict[str, Any]) -> tuple[str, Model]:
    """Where a bake's model is, and which it must be: the variant's own, unless a script names one.

    The panel's custom model is tried for a folder that is not where it was, and where it is a
    revision of the same hub id. The worker takes it only if it has the same weights.
    """
    variant, panel = sets.active(layer), of(layer, MODEL)
    recorded, maker = sets.record_of(variant.draft).model, for_maker(variant)
    if "model" in given or recorded is None:
        location = location_of(panel | given)
        return location, Model.at(location)
    folder = paths.reveal(alias_of(maker))
    if recorded.origin == Origin.FOLDER:
        elsewhere = not (folder and Path(bpy.path.abspath(folder)).expanduser().is_dir())
    else:
        elsewhere = alias_of(panel).startswith(f"{recorded.name}@")
    return location_of(panel if elsewhere and panel["model"] == CUSTOM_MODEL else maker), recorded
