"""Add-on preferences: where the worker lives, and how it is started."""

import json
import os
from typing import Any

import bpy
from bpy.props import IntProperty, StringProperty

from ..runtime.home import Home

ADDON = (__package__ or "").rpartition(".")[0]
VARIABLE = "MATSMITH_WORKER"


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
    idle_minutes: IntProperty(
        name="Free Memory After",
        description="Minutes without a job, after which the generator gives its memory back",
        default=5,
        min=1,
    )
    agreed: StringProperty(description="The models that may be downloaded", default="[]")

    def draw(self, context: bpy.types.Context) -> None:
        from .widgets import draw_upkeep  # It shows the queue, which reads these preferences.

        layout = self.layout
        draw_upkeep(layout, context, always=True)
        row = layout.row()
        for name in ("repair", "remove", "copy_diagnostics"):
            row.operator(f"matsmith.{name}")
        layout.use_property_split = True
        layout.prop(self, "folder")
        layout.prop(self, "idle_minutes", text="Free Memory After (min)")
        layout.prop(self, "worker", placeholder="ssh workstation matsmith worker")
        if os.environ.get(VARIABLE):
            layout.label(text=f"{VARIABLE} is set, and is used instead", icon="INFO")


def current() -> Any:
    return bpy.context.preferences.addons[ADDON].preferences


def own_command() -> str:
    return str(os.environ.get(VARIABLE) or current().worker).strip()


def idle_seconds() -> float:
    return float(current().idle_minutes * 60)


def agreed_models() -> list[str]:
    return list(json.loads(current().agreed))


def agree_to(model: str) -> None:
    if model not in agreed_models():
        current().agreed = json.dumps([*agreed_models(), model])
        bpy.context.preferences.is_dirty = True
