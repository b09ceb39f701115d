"""The buttons that make a variant of maps from elsewhere."""

import bpy
from bpy.props import StringProperty

from matsmith.contract.set_names import SUFFIXES

from ...jobs import importing
from ...jobs.queue import Job
from ...material import adopting
from ...material.target import Target, refusal
from .base import ONCE, Browsing, Working, busy, file_filter


class ImportSet(Browsing, bpy.types.Operator):
    """Make a variant of a texture set: choose its zip, its folder or any one of its maps"""

    bl_idname = "matsmith.import_set"
    bl_label = "Import Set"

    path: StringProperty(description="A zip, a folder or any one of the maps", options=ONCE)
    filter_glob: file_filter(".zip", *sorted(SUFFIXES))

    def jobs(self, context: bpy.types.Context) -> list[Job]:
        return [importing.import_set(Target.active(context.object), self.path or self.filepath)]


class Adopt(Working, bpy.types.Operator):
    """Make a variant of the image textures in this material. Your nodes and images stay"""

    bl_idname = "matsmith.adopt"
    bl_label = "Use This Material's Maps"

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str | None:
        obj = context.object
        return refusal(obj) or busy(context) or adopting.refusal(obj.active_material)

    def jobs(self, context: bpy.types.Context) -> list[Job]:
        return [importing.adopt(context.object)]


CLASSES = (ImportSet, Adopt)
