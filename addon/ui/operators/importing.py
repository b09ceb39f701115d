"""The buttons that make a variant of maps from elsewhere."""

from typing import Any

import bpy
from bpy.props import BoolProperty, StringProperty

from matsmith.contract.set_names import SUFFIXES

from ...jobs import importing, installation
from ...jobs.queue import Job
from ...material import adopting
from ...material.target import Target, refusal
from .base import ONCE, Working, busy


class ImportSet(Working, bpy.types.Operator):
    """Make a variant of a texture set: choose its zip, its folder or any one of its maps"""

    bl_idname = "matsmith.import_set"
    bl_label = "Import Set"

    path: StringProperty(description="A zip, a folder or any one of the maps", options=ONCE)
    # The file browser's.
    filepath: StringProperty(description="The file chosen", subtype="FILE_PATH", options=ONCE)
    filter_glob: StringProperty(
        description="The files shown",
        default=";".join(f"*{suffix}" for suffix in (".zip", *sorted(SUFFIXES))),
        options=ONCE,
    )
    browsed: BoolProperty(description="The file browser has been shown", options=ONCE)

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str | None:
        return refusal(context.object) or busy(context)

    def invoke(self: Any, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if self.path:
            return Working.invoke(self, context, event)
        self.browsed = True
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def draw(self: Any, context: bpy.types.Context) -> None:
        if installation.is_first_time():  # Beside the files, as pressing Import Set will download.
            Working.draw(self, context)

    @property
    def clicked(self: Any) -> bool:
        return bool(self.browsed or super().clicked)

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
