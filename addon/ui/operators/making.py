"""The buttons that give the worker a job for a material."""

from typing import Any

import bpy
from bpy.props import EnumProperty, FloatProperty, IntProperty, StringProperty

from matsmith.contract.errors import InputError
from matsmith.contract.messages import JobKind

from ...jobs.queue import Job, queue
from ...material import photos, sets
from ...material.sources import Source
from ...material.target import Target, refusal
from .. import choices, requests
from ..settings.layer import QUALITIES
from ..settings.photo import PHOTO_MODES
from .base import ONCE, Button, Working, busy, no_variant


class Modelled(Working):
    model: StringProperty(
        description="stablematerials, starter, a folder or a hub id", options=ONCE
    )

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str | None:
        return no_variant(context) or busy(context)

    def models(self, context: bpy.types.Context) -> list[str]:
        return [choices.location_of(choices.of(choices.settings_of(context)) | self.given())]


class Drafting(Modelled):
    quality: EnumProperty(items=QUALITIES, options=ONCE)
    negative: StringProperty(description="What to avoid, at full quality", options=ONCE)
    seed: IntProperty(description="Default: the panel's", options=ONCE)
    variants: IntProperty(description="From 1 to 8. Default: 1", options=ONCE)
    strength: FloatProperty(description="From 0 to 1. Default: the panel's", options=ONCE)

    def jobs(self, context: bpy.types.Context) -> list[Job]:
        given = ({} if self.clicked else {"variants": 1}) | self.given()
        target, settings = Target.active(context.object), choices.settings_of(context)
        return [self.ask(target, settings, given)]

    def ask(self, target: Target, settings: Any, given: dict[str, Any]) -> Job:
        raise NotImplementedError


class Generate(Drafting, bpy.types.Operator):
    """Make tileable materials from the prompt, and put the first on the active slot"""

    bl_idname = "matsmith.generate"
    bl_label = "Generate"

    prompt: StringProperty(description="Default: the panel's", options=ONCE)
    image: StringProperty(description="A photo's path, or an image's name", options=ONCE)
    photo_mode: EnumProperty(items=PHOTO_MODES, options=ONCE)

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str | None:
        return refusal(context.object) or busy(context)

    def ask(self, target: Target, settings: Any, given: dict[str, Any]) -> Job:
        return requests.generate(target, settings, given)


class Vary(Drafting, bpy.types.Operator):
    """Make variants that are like the active one"""

    bl_idname = "matsmith.vary"
    bl_label = "More Like This"

    def ask(self, target: Target, settings: Any, given: dict[str, Any]) -> Job:
        parent, photo = Source.of(settings), sets.active(settings).photo
        made = parent.maps.record.recipe
        data, prompt = photo and photos.read(photo), made.prompt if made else ""
        return requests.draft(
            target, settings, given, "vary", photo=data, parent=parent, prompt=prompt
        )


class Restyle(Drafting, bpy.types.Operator):
    """Keep the active variant's layout, and give it the look of the prompt above"""

    bl_idname = "matsmith.restyle"
    bl_label = "Restyle"

    prompt: StringProperty(description="Default: the panel's", options=ONCE)

    def ask(self, target: Target, settings: Any, given: dict[str, Any]) -> Job:
        parent = Source.of(settings)
        return requests.draft(target, settings, given, "restyle", parent=parent)


class Fill(Modelled, bpy.types.Operator):
    """Make a draft for each material of the selected objects whose prompt has none yet"""

    bl_idname = "matsmith.fill"
    bl_label = "Fill Selected Objects"

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str | None:
        return None if context.selected_objects else "Select the objects first"

    def models(self, context: bpy.types.Context) -> list[str]:
        panel, given = choices.settings_of(context), self.given()
        each = (m.matsmith for m in requests.unfilled(context.selected_objects))
        wanted = (choices.of(s) | requests.inherited_model(s, panel) | given for s in each)
        return sorted(set(map(choices.location_of, wanted)))

    def jobs(self, context: bpy.types.Context) -> list[Job]:
        jobs = requests.fill(context.selected_objects, choices.settings_of(context), self.given())
        if not jobs:
            raise InputError("No material of the selected objects has a prompt without a draft.")
        return jobs


class Cancel(Button, bpy.types.Operator):
    """Stop the job. Variants that have already arrived stay"""

    bl_idname = "matsmith.cancel"
    bl_label = "Cancel"
    changes_material = False

    job: IntProperty(description="Its number, or -1 for all. Default: the slot's", options=ONCE)

    @classmethod
    def obstacle(cls, _: bpy.types.Context) -> str | None:
        return None if queue.jobs else "No job is running"

    def run(self, context: bpy.types.Context) -> None:
        mine = context.object and queue.job_for(Target.active(context.object))
        chosen = queue.jobs.get(self.job) if self.job else mine
        # With nothing set up, what waits for the set-up has no worker to go to.
        everything = self.job < 0 or (chosen and chosen.kind == JobKind.INSTALL)
        for job in list(queue.jobs.values()) if everything else filter(None, [chosen]):
            queue.cancel(job)


CLASSES = (Generate, Vary, Restyle, Fill, Cancel)
