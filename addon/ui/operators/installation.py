"""The buttons that look after the installation."""

import bpy
from bpy.props import StringProperty

from matsmith.contract.models import DEFAULT_MODEL

from ... import preferences
from ...jobs import installation, launching
from ...jobs.queue import Job
from ...runtime.home import MARKER, Home
from .. import choices
from .base import ONCE, Queued, Working


def _not_managed() -> str | None:
    if preferences.own_command():
        return "A worker command of your own is set"
    return None if (Home.current().root / MARKER).exists() else "Matsmith is not set up"


class SetUp(Working, bpy.types.Operator):
    """Download the generator and the model into a folder of their own. You can go on working"""

    bl_idname = "matsmith.set_up"
    bl_label = "Set Up"

    model: StringProperty(description="To download too. Default: the panel's", options=ONCE)

    @classmethod
    def obstacle(cls, _: bpy.types.Context) -> str | None:
        return None

    def models(self, context: bpy.types.Context) -> list[str]:
        return [choices.location_of(choices.of(choices.settings_of(context)) | self.given())]

    def jobs(self, context: bpy.types.Context) -> list[Job]:
        first = [installation.set_up()] if launching.needs_set_up() else []
        return [*first, *map(installation.fetch, self.models(context))]


class Repair(Queued, bpy.types.Operator):
    """Check every file, replace what is damaged, and fit the generator to the card again"""

    bl_idname = "matsmith.repair"
    bl_label = "Repair"

    @classmethod
    def obstacle(cls, _: bpy.types.Context) -> str | None:
        return None if preferences.own_command() else _not_managed()

    def start(self, _: bpy.types.Context) -> list[Job]:
        first = [] if preferences.own_command() else [installation.set_up(repair=True)]
        models = dict.fromkeys([DEFAULT_MODEL, *preferences.agreed_models()])
        return first + [installation.fetch(model, verify=True) for model in models]


class Remove(Queued, bpy.types.Operator):
    """Delete the generator and the downloaded models. Materials in your files are not affected"""

    bl_idname = "matsmith.remove"
    bl_label = "Remove"

    @classmethod
    def obstacle(cls, _: bpy.types.Context) -> str | None:
        return _not_managed()

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        message = f"Delete the generator and the models in {Home.current().root}?"
        return context.window_manager.invoke_confirm(self, event, message=message, icon="WARNING")

    def start(self, _: bpy.types.Context) -> list[Job]:
        preferences.current().agreed = "[]"  # The next download is announced again.
        return [installation.remove()]


class CopyDiagnostics(Queued, bpy.types.Operator):
    """Copy the versions, the device and the last errors, for a bug report"""

    bl_idname = "matsmith.copy_diagnostics"
    bl_label = "Copy Diagnostics"

    @classmethod
    def obstacle(cls, _: bpy.types.Context) -> str | None:
        return None

    def start(self, _: bpy.types.Context) -> list[Job]:
        return list(filter(None, [installation.copy_diagnostics()]))


CLASSES = (SetUp, Repair, Remove, CopyDiagnostics)
