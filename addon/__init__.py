"""Matsmith: tileable PBR materials from a prompt, in the shader editor."""

import bpy

from . import command
from .jobs import timing
from .material import mapping
from .ui import gallery, operators, panels, preferences, properties

CLASSES = (preferences.Preferences, *properties.CLASSES, *operators.CLASSES, *panels.CLASSES)
SERVICES = (gallery, mapping, timing, command)


def register() -> None:
    for cls in CLASSES:
        bpy.utils.register_class(cls)
    properties.attach()
    for service in SERVICES:
        service.register()


def unregister() -> None:
    for service in reversed(SERVICES):
        service.unregister()
    properties.detach()
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
