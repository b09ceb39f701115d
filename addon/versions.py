"""Everything that differs between the Blender versions and colour configs that we support."""

from typing import Any

import bpy

SRGB_NAMES = ("sRGB", "sRGB - Texture", "sRGB Encoded Rec.709 (sRGB)", "Utility - sRGB - Texture")


def enable_nodes(owner: Any) -> None:
    """For a material or a world. From Blender 5 on they always have nodes."""
    if bpy.app.version < (5, 0):
        owner.use_nodes = True


def read_as_srgb(image: bpy.types.Image) -> None:
    settings = image.colorspace_settings
    known = settings.bl_rna.properties["name"].enum_items.keys()
    if name := next((name for name in SRGB_NAMES if name in known), None):
        settings.name = name


def shade_from_undisplaced(normal_map: bpy.types.Node) -> None:
    """Newer versions lay the normal map over the displaced surface, doubling the relief."""
    if hasattr(normal_map, "base"):
        normal_map.base = "ORIGINAL"
