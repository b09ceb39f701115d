"""Add-on preferences: how to start the worker."""

import os

import bpy
from bpy.props import StringProperty

from matsmith.contract.errors import InputError

ADDON = (__package__ or "").rpartition(".")[0]
VARIABLE = "MATSMITH_WORKER"


class Preferences(bpy.types.AddonPreferences):
    bl_idname = ADDON

    worker: StringProperty(
        name="Worker Command",
        description=(
            "The command that starts the generator, such as `matsmith worker` or "
            f"`ssh workstation matsmith worker`. The {VARIABLE} environment variable overrides it"
        ),
    )

    def draw(self, _: bpy.types.Context) -> None:
        self.layout.prop(self, "worker", placeholder="/path/to/matsmith worker")
        if os.environ.get(VARIABLE):
            self.layout.label(text=f"{VARIABLE} is set, and is used instead", icon="INFO")


def worker_command() -> str:
    command: str = (
        os.environ.get(VARIABLE) or bpy.context.preferences.addons[ADDON].preferences.worker
    )
    if not command.strip():
        raise InputError(
            f"No worker is set. Give its command in the add-on's preferences, or in {VARIABLE}."
        )
    return command
