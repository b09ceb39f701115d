"""The buttons that give the worker a job for a material."""

from typing import Any

import bpy
from bpy.props import EnumProperty, FloatProperty, IntProperty, StringProperty

from matsmith.contract.errors import InputError
from matsmith.contract.messages import JobKind

from ...jobs.queue import Job, queue
from ...material.target import Target, refusal
from .. import choices, guides, requests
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
    corners: StringProperty(description="For Match: X,Y in pixels, four times", options=ONCE)
    pattern: StringProperty(description="Its name, or a sketch's name or path", options=ONCE)
    rows: IntProperty(description="Units down one tile", options=ONCE)
    columns: IntProperty(description="Units across one tile", options=ONCE)
    joint: FloatProperty(description="As a share of a unit's shorter side", options=ONCE)
    unit_length: FloatProperty(description="In scene units. Sets the tile size", options=ONCE)
    mix: StringProperty(description="A second prompt", options=ONCE)
    amount: FloatProperty(description="Of the second prompt, from 0 to 1", options=ONCE)
    mask: StringProperty(description="An image's name or path: white is the mix", options=ONCE)

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str | None:
        return refusal(context.object) or busy(context)

    def models(self, context: bpy.types.Context) -> list[str]:
        is_matched = guides.matches_photo(choices.settings_of(context), self.given())
        return [] if is_matched else super().models(context)

    def ask(self, target: Target, settings: Any, given: dict[str, Any]) -> Job:
        return requests.generate(target, settings, given)


class Vary(Drafting, bpy.types.Operator):
    """Make variants that are like the active one"""

    bl_idname = "matsmith.vary"
    bl_label = "More Like This"

    def ask(self, target: Target, settings: Any, given: dict[str, Any]) -> Job:
        return requests.vary(target, settings, given)


class Restyle(Drafting, bpy.types.Operator):
    """Keep the active variant's layout, and give it the look of the prompt above"""

    bl_idname = "matsmith.restyle"
    bl_label = "Restyle"

    prompt: StringProperty(description="Default: the panel's", options=ONCE)

    def ask(self, target: Target, settings: Any, given: dict[str, Any]) -> Job:
        return requests.restyle(target, settings, given)


class Redraw(Drafting, bpy.types.Operator):
    """Make variants in which the painted region is new, and all else is as it was"""

    bl_idname = "matsmith.redraw"
    bl_label = "Redraw"

    prompt: StringProperty(description="Default: the Redraw panel's", options=ONCE)
    mask: StringProperty(description="An image's name or path: white is redrawn", options=ONCE)

    def ask(self, target: Target, settings: Any, given: dict[str, Any]) -> Job:
        return requests.redraw(target, settings, given)


class Fill(Modelled, bpy.types.Operator):
    """Make a draft for each material of the selected objects, from its prompt or else its name"""

    bl_idname = "matsmith.fill"
    bl_label = "Fill Selected Objects"

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str | None:
        return None if context.selected_objects else "Select the objects first"

    def models(self, context: bpy.types.Context) -> list[str]:
        panel, given = choices.settings_of(context), self.given()
        each = (m.matsmith for m in requests.unfilled(context.selected_objects))
        wanted = (choices.of(s) | choices.inherited_model(s, panel) | given for s in each)
        return sorted(set(map(choices.location_of, wanted)))

    def jobs(self, context: bpy.types.Context) -> list[Job]:
        jobs = requests.fill(context.selected_objects, choices.settings_of(context), self.given())
        if not jobs:
            raise InputError(
                "No material of the selected objects has a prompt or a name without a draft."
            )
        return jobs


class Cancel(Button, bpy.types.Operator):
    """Stop the job. Variants that have already arrived stay"""

    bl_idname = "matsmith.cancel"
    bl_label = "Cancel"
    refits_material = False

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


CLASSES = (Generate, Vary, Restyle, Redraw, Fill, Cancel)
