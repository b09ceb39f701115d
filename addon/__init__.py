"""Matsmith: tileable PBR materials from a prompt, in the shader editor."""

import bpy

from . import command
from .jobs import queue
from .ui import operators, panels, preferences, properties

CLASSES = (
    preferences.Preferences,
    properties.MapSet,
    properties.Settings,
    *operators.CLASSES,
    *panels.CLASSES,
)


def register() -> None:
    for cls in CLASSES:
        bpy.utils.register_class(cls)
    properties.attach()
    queue.register()
    command.register()


def unregister() -> None:
    command.unregister()
    queue.unregister()
    properties.detach()
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
