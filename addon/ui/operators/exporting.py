"""The buttons that take a material out of this file."""

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty

from ...jobs import exporting
from ...jobs.queue import Job
from .. import choices
from ..settings.export import PRESET_ITEMS
from .base import ONCE, Working


class Export(Working, bpy.types.Operator):
    """Write the maps that the material shows, with its adjustments flattened in"""

    bl_idname = "matsmith.export"
    bl_label = "Export"

    preset: EnumProperty(items=PRESET_ITEMS, options=ONCE)
    folder: StringProperty(description="Default: the panel's", options=ONCE)
    overwrite: BoolProperty(description="Default: the panel's", options=ONCE)

    def jobs(self, context: bpy.types.Context) -> list[Job]:
        material = context.object.active_material
        wanted = choices.of(material.matsmith, ("preset", "folder", "overwrite")) | self.given()
        return [exporting.export(choices.settings_of(context), **wanted)]


class MarkAsset(Working, bpy.types.Operator):
    """Put the material in the Asset Browser, with a preview, its prompt and tags"""

    bl_idname = "matsmith.mark_asset"
    bl_label = "Mark as Asset"

    def jobs(self, context: bpy.types.Context) -> list[Job]:
        return [exporting.mark_asset(context.object.active_material)]


CLASSES = (Export, MarkAsset)
