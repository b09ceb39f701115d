"""Everything that differs between the Blender versions and colour configs that we support."""

import importlib
from typing import Any

import bpy
import numpy as np
from mathutils import Color

SRGB_NAMES = ("sRGB", "sRGB - Texture", "sRGB Encoded Rec.709 (sRGB)", "Utility - sRGB - Texture")
RELATIVE_PATH_OPTIONS = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()
# The handlers that run after opening a file, and after appending or linking where there is one.
AFTER_READING = [
    name for name in ("load_post", "blend_import_post") if hasattr(bpy.app.handlers, name)
]
# Before that, the Normal node of geometry nodes knows nothing of custom normals.
NODES_READ_CUSTOM_NORMALS = bpy.app.version >= (4, 5)


def enable_nodes(owner: Any) -> None:
    """For a material or a world. From Blender 5 on they always have nodes."""
    if bpy.app.version < (5, 0):
        owner.use_nodes = True


def stored_properties(group: bpy.types.PropertyGroup) -> Any:
    """What the file holds for a group, with properties that are no longer declared."""
    return (group.bl_system_properties_get() or {}) if bpy.app.version >= (5, 0) else group


def colour_spaces(image: bpy.types.Image) -> list[str]:
    return list(image.colorspace_settings.bl_rna.properties["name"].enum_items.keys())


def read_as_srgb(image: bpy.types.Image) -> None:
    known = colour_spaces(image)
    if name := next((name for name in SRGB_NAMES if name in known), None):
        image.colorspace_settings.name = name


def can_denoise() -> bool:
    """Debian's Blender cannot, and fails a render that asks for it."""
    return bool(importlib.import_module("_cycles").with_openimagedenoise)


def shade_from_undisplaced(normal_map: bpy.types.Node) -> None:
    """Newer versions lay the normal map over the displaced surface, doubling the relief."""
    if hasattr(normal_map, "base"):
        normal_map.base = "ORIGINAL"


def scene_to_srgb_primaries() -> np.ndarray:
    """The identity in Blender's own config, and not under ACES."""
    return np.array([Color(axis).from_scene_linear_to_rec709_linear() for axis in np.eye(3)]).T


def is_adaptive(obj: bpy.types.Object) -> bool:
    """Cycles subdivides it as it renders, so long as no other modifier comes last."""
    if not obj.modifiers or (last := obj.modifiers[-1]).type != "SUBSURF":
        return False
    owner = last if bpy.app.version >= (5, 0) else getattr(obj, "cycles", None)
    return bool(getattr(owner, "use_adaptive_subdivision", False))


def set_modifier_inputs(modifier: bpy.types.Modifier, values: dict[str, object]) -> None:
    for name, value in values.items():
        key = modifier.node_group.interface.items_tree[name].identifier
        if hasattr(modifier, "properties"):
            getattr(modifier.properties.inputs, key).value = value
        else:
            modifier[key] = value
    modifier.id_data.update_tag()


def share_action(source: Any, target: Any) -> None:
    """Between animation data or NLA strips. From 4.4 on, an action has slots."""
    target.action = source.action
    if getattr(source, "action_slot", None):
        target.action_slot = source.action_slot


def usd_textures(*, copied: bool) -> dict[str, object]:
    """The USD exporter's option to copy the textures, or to refer to them where they are."""
    if bpy.app.version < (4, 3):
        return {"export_textures": copied}
    return {"export_textures_mode": "NEW" if copied else "KEEP"}
