"""What the operators share."""

from typing import Any

import bpy
from bpy.props import BoolProperty, StringProperty

from matsmith.contract.errors import MatsmithError
from matsmith.contract.models import DEFAULT_MODEL

from ... import preferences
from ...jobs import installation, launching
from ...jobs.queue import Job, queue
from ...material import sets, upgrading, watching
from ...material.target import Target, refusal
from .. import choices, widgets

ONCE = {"SKIP_SAVE", "HIDDEN"}


def no_variant(context: bpy.types.Context) -> str | None:
    if reason := refusal(context.object):
        return reason
    return None if sets.active(choices.settings_of(context)) else "Generate a draft first"


def busy(context: bpy.types.Context) -> str | None:
    return (
        "This material has a job running" if queue.job_for(Target.active(context.object)) else None
    )


class Button:
    """A disabled one says why, and a known failure is one line."""

    refits_material = changes_material = True

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str | None:
        return no_variant(context)

    @classmethod
    def poll(cls: Any, context: bpy.types.Context) -> bool:
        if reason := cls.obstacle(context):
            cls.poll_message_set(reason)
        return not reason

    def execute(self: Any, context: bpy.types.Context) -> set[str]:
        try:
            material = getattr(context, "object", None) and context.object.active_material
            if self.refits_material and material and not material.library:
                watching.look_over(material)
                if self.changes_material:
                    upgrading.upgrade(material)
            self.run(context)
        except MatsmithError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}


class Queued(Button):
    """None of these has the UNDO option, as the step is pushed when a result is applied."""

    changes_material = False

    def given(self: Any) -> dict[str, Any]:
        names = (name for name in self.properties.bl_rna.properties.keys() if name != "rna_type")  # noqa: SIM118
        found = {n: getattr(self, n) for n in names if self.properties.is_property_set(n)}
        return found | (choices.for_model(found["model"]) if "model" in found else {})

    @property
    def clicked(self: Any) -> bool:
        return bool(self.options.is_invoke and not bpy.app.background)

    def start(self, context: bpy.types.Context) -> list[Job]:
        raise NotImplementedError

    def run(self: Any, context: bpy.types.Context) -> None:
        jobs, errors = self.start(context), []
        for job in [] if self.clicked else jobs:
            try:
                queue.wait(job)
            except MatsmithError as error:
                errors.append(str(error))
            for text in job.warnings:
                self.report({"WARNING"}, text)
            if job.remark:
                self.report({"INFO"}, job.remark)
        if errors:
            raise MatsmithError(errors[0])


class Working(Queued):
    """Needs the worker. A click first shows what would have to be downloaded, if anything."""

    def models(self, context: bpy.types.Context) -> list[str]:
        """Those that the job would run."""
        return []

    def jobs(self, context: bpy.types.Context) -> list[Job]:
        raise NotImplementedError

    def unagreed(self, context: bpy.types.Context) -> list[str]:
        try:
            return [model for model in self.models(context) if installation.needs_consent(model)]
        except MatsmithError:
            return []  # Running gives the reason.

    def invoke(self: Any, context: bpy.types.Context, _: bpy.types.Event) -> set[str]:
        if not (installation.is_first_time() or self.unagreed(context)):
            return self.execute(context)
        return context.window_manager.invoke_props_dialog(
            self, width=460, title="Set Up Matsmith", confirm_text="Download"
        )

    def draw(self: Any, context: bpy.types.Context) -> None:
        widgets.draw_terms(self.layout, self.unagreed(context))

    def start(self, context: bpy.types.Context) -> list[Job]:
        # A script agrees to the default model and to one that it names, but not to the file's.
        named = self.given().get("model_alias")
        for model in self.unagreed(context):
            if self.clicked or model in (DEFAULT_MODEL, named):
                preferences.agree_to(model)
        may_set_up = self.clicked or not installation.is_first_time()
        first = [installation.set_up()] if launching.needs_set_up() and may_set_up else []
        return first + self.jobs(context)


def file_filter(*suffixes: str) -> Any:
    patterns = ";".join(f"*{suffix}" for suffix in suffixes)
    return StringProperty(description="The files shown", default=patterns, options=ONCE)


class Browsing(Working):
    """Brings a file to the active slot. A click asks for it, unless there is a `path`."""

    filepath: StringProperty(description="The file chosen", subtype="FILE_PATH", options=ONCE)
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
        if installation.is_first_time():  # Beside the files, as choosing one will download.
            Working.draw(self, context)

    @property
    def clicked(self: Any) -> bool:
        return bool(self.browsed or super().clicked)
