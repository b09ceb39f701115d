"""Matsmith: tileable PBR materials from a prompt, in the shader editor."""

import bpy

from . import command
from .jobs import timing
from .material import saving, watching
from .ui import gallery, icons, keys, operators, panels
from .ui.preferences import Preferences
from .ui.settings import material as settings

CLASSES = (Preferences, *settings.CLASSES, *gallery.CLASSES, *operators.CLASSES, *panels.CLASSES)
# In this order, so that a save takes in the waiting results first.
HANDLERS = [pair for module in (timing, saving, watching) for pair in module.HANDLERS.items()]


def register() -> None:
    for cls in CLASSES:
        bpy.utils.register_class(cls)
    settings.attach()
    for event, handler in HANDLERS:
        getattr(bpy.app.handlers, event).append(handler)
    icons.register()
    gallery.register()
    keys.register()
    operators.scenes.register()
    command.register()


def unregister() -> None:
    command.unregister()
    keys.unregister()
    operators.scenes.unregister()
    gallery.unregister()
    icons.unregister()
    for event, handler in HANDLERS:
        getattr(bpy.app.handlers, event).remove(handler)
    timing.stop()
    watching.stop()
    settings.detach()
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
