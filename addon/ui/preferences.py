"""Add-on preferences: where the worker lives, and how it is started."""

import os

import bpy
from bpy.props import EnumProperty, IntProperty, StringProperty

from ..preferences import ADDON, VARIABLE
from ..runtime.home import Home
from .widgets import draw_set_up


class Preferences(bpy.types.AddonPreferences):
    bl_idname = ADDON

    folder: StringProperty(
        name="Folder",
        description="For the generator and its models. Every Blender version shares it",
        subtype="DIR_PATH",
        get=lambda _: str(Home.current().root),
        set=lambda _, text: Home.choose(bpy.path.abspath(text)),
    )
    worker: StringProperty(
        name="Worker Command",
        description=(
            "Starts a generator of your own instead, such as `ssh workstation matsmith worker`. "
            f"The {VARIABLE} environment variable overrides it"
        ),
    )
    precision: EnumProperty(
        name="Precision",
        description="The numbers that the generator computes with",
        items=[
            ("auto", "Automatic", "The fastest that works on this machine"),
            ("fp32", "Full (fp32)", "The safest. It takes twice the memory"),
            ("bf16", "Half (bf16)", "Fast on recent graphics cards and processors"),
            ("fp16", "Half (fp16)", "Fast on most graphics cards, and very slow on a processor"),
        ],
    )
    idle_minutes: IntProperty(
        name="Free Memory After",
        description="Minutes without a job, after which the generator gives its memory back",
        default=5,
        min=1,
    )
    agreed: StringProperty(description="The models that may be downloaded", default="[]")

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        draw_set_up(layout, context, always=True)
        row = layout.row()
        for name in ("repair", "remove", "copy_diagnostics"):
            row.operator(f"matsmith.{name}")
        layout.use_property_split = True
        layout.prop(self, "folder")
        layout.prop(self, "precision")
        layout.prop(self, "idle_minutes", text="Free Memory After (min)")
        layout.prop(self, "worker", placeholder="ssh workstation matsmith worker")
        if os.environ.get(VARIABLE):
            layout.label(text=f"{VARIABLE} is set, and is used instead", icon="INFO")
