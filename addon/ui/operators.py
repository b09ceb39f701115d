"""The buttons. From a button a job is queued; from a script it is waited for."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from matsmith.contract.errors import MatsmithError
from matsmith.contract.record import Record

from ..jobs import requests
from ..jobs.queue import Job, queue
from ..material import sets
from ..material.target import Target, refusal
from . import properties

ONCE = {"SKIP_SAVE", "HIDDEN"}


def _allow(operator: Any, reason: str | None) -> bool:
    if reason:
        operator.poll_message_set(reason)
    return not reason


def _busy(context: bpy.types.Context) -> str | None:
    if reason := refusal(context.object):
        return reason
    return (
        "This material has a job running" if queue.job_for(Target.active(context.object)) else None
    )


def _run(operator: Any, context: bpy.types.Context, *, wait: bool) -> set[str]:
    """No operator here has the UNDO option, as the step is pushed when the result lands."""
    names = operator.properties.bl_rna.properties.keys()
    given = {n: getattr(operator, n) for n in names if operator.properties.is_property_set(n)}
    given.pop("rna_type", None)
    if "model" in given:
        given |= properties.choose_model(given["model"])
    try:
        job = operator.start(context, given, wait)
        if wait:
            queue.wait(job)
    except MatsmithError as error:
        operator.report({"ERROR"}, str(error))
        return {"CANCELLED"}
    return {"FINISHED"}


class Queued:
    model: StringProperty(
        description="stablematerials, starter, a folder or a hub id", options=ONCE
    )

    def invoke(self, context: bpy.types.Context, _: bpy.types.Event) -> set[str]:
        return _run(self, context, wait=False)

    def execute(self, context: bpy.types.Context) -> set[str]:
        return _run(self, context, wait=True)


class Generate(Queued, bpy.types.Operator):
    """Make a tileable material from the prompt and put it on the active slot"""

    bl_idname = "matsmith.generate"
    bl_label = "Generate"

    prompt: StringProperty(description="Default: the panel's", options=ONCE)
    negative: StringProperty(description="What to avoid, at full quality", options=ONCE)
    quality: EnumProperty(items=properties.QUALITIES, options=ONCE)
    seed: IntProperty(description="Default: the panel's", options=ONCE)

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return _allow(cls, _busy(context))

    def start(self, context: bpy.types.Context, given: dict[str, Any], _: bool) -> Job:
        return requests.generate(context, given)


class Bake(Queued, bpy.types.Operator):
    """Enlarge the draft and add fine detail. The draft stays in the file"""

    bl_idname = "matsmith.bake"
    bl_label = "Bake"

    size: IntProperty(description="The longer side, in pixels. Default: the panel's", options=ONCE)
    detail: FloatProperty(description="From 0 to 1. Default: the panel's", options=ONCE)
    external: BoolProperty(description="Save beside the .blend. Default: the panel's", options=ONCE)

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        has_draft = sets.images_of(properties.settings_of(context).draft)
        return _allow(cls, _busy(context) or (None if has_draft else "Generate a draft first"))

    def start(self, context: bpy.types.Context, given: dict[str, Any], wait: bool) -> Job:
        return requests.bake(context, given, ask_if_slow=not wait)


class Show(bpy.types.Operator):
    """Put this set of maps on the material. The other stays in the file"""

    bl_idname = "matsmith.show"
    bl_label = "Show Maps"
    bl_options = {"UNDO", "INTERNAL"}

    maps: EnumProperty(items=(("draft", "Draft", ""), ("bake", "Bake", "")), options=ONCE)

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return _allow(cls, refusal(context.object))

    def execute(self, context: bpy.types.Context) -> set[str]:
        stored = getattr(properties.settings_of(context), self.maps)
        if not (maps := sets.images_of(stored)):
            self.report({"ERROR"}, f"This material has no {self.maps}.")
            return {"CANCELLED"}
        obj = context.object
        sets.show(obj.active_material, obj, maps, Record.from_json(stored.record))
        return {"FINISHED"}


class Cancel(bpy.types.Operator):
    """Stop the job, and leave the material as it is"""

    bl_idname = "matsmith.cancel"
    bl_label = "Cancel"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        running = context.object and queue.job_for(Target.active(context.object))
        return _allow(cls, None if running else "This slot has no job running")

    def execute(self, context: bpy.types.Context) -> set[str]:
        if job := queue.job_for(Target.active(context.object)):
            queue.cancel(job)
        return {"FINISHED"}


CLASSES = (Generate, Bake, Show, Cancel)
