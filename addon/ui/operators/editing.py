"""The buttons that change a material at once."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty

from matsmith.contract.errors import InputError
from matsmith.contract.messages import JobKind

from ...jobs.queue import queue
from ...material import adjusting, displacing, mapping, sets, variants
from ...material.copying import copy_for
from ...material.target import Target
from ...material.tree import Tree
from .. import requests
from .base import ONCE, Button, no_variant


class Edit(Button):
    bl_options = {"UNDO"}


class OnVariant(Edit):
    variant: StringProperty(description="Its name. Default: the active one", options=ONCE)

    def chosen(self, context: bpy.types.Context) -> tuple[bpy.types.Material, Any]:
        material = context.object.active_material
        if variant := sets.by_key(material, self.variant or material.matsmith.active):
            return material, variant
        raise InputError(f"{material.name} has no variant {self.variant!r}.")


class Pick(OnVariant, bpy.types.Operator):
    """Put this variant on the material"""

    bl_idname = "matsmith.pick"
    bl_label = "Pick Variant"

    @classmethod
    def description(cls, context: bpy.types.Context, properties: Any) -> str:
        material = context.object and context.object.active_material
        variant = material and sets.by_key(material, properties.variant)
        return f"Put this on the material:\n{variants.describe(variant)}" if variant else ""

    def run(self, context: bpy.types.Context) -> None:
        variants.pick(*self.chosen(context))


class Star(OnVariant, bpy.types.Operator):
    """Keep this variant. The oldest unstarred ones make room for new ones"""

    bl_idname = "matsmith.star"
    bl_label = "Star Variant"

    def run(self, context: bpy.types.Context) -> None:
        material, variant = self.chosen(context)
        variant.starred, material.use_fake_user = not variant.starred, True


class Discard(OnVariant, bpy.types.Operator):
    """Remove this variant and its bake from the file"""

    bl_idname = "matsmith.discard"
    bl_label = "Discard Variant"

    def run(self, context: bpy.types.Context) -> None:
        material, variant = self.chosen(context)
        key, baking = variant.name, queue.job_for(Target(material.session_uid), JobKind.BAKE)
        variants.discard(material, [key])
        if baking and baking.variant == key:
            queue.cancel(baking)


class Recall(OnVariant, bpy.types.Operator):
    """Set the panel to this variant's recipe. If it was made from another, go back to that one"""

    bl_idname = "matsmith.recall"
    bl_label = "Recall Recipe"

    def run(self, context: bpy.types.Context) -> None:
        requests.recall(*self.chosen(context))


class Show(OnVariant, bpy.types.Operator):
    """Put this set of maps on the material. The other stays in the file"""

    bl_idname = "matsmith.show"
    bl_label = "Show Maps"

    maps: EnumProperty(items=(("draft", "Draft", ""), ("bake", "Bake", "")), options=ONCE)

    def run(self, context: bpy.types.Context) -> None:
        material, variant = self.chosen(context)
        if not sets.is_whole(getattr(variant, self.maps)):
            raise InputError(f"This variant has no {self.maps}.")
        variant.shows_bake = self.maps == "bake"
        variants.pick(material, variant)


class Copy(Edit, bpy.types.Operator):
    """Give this object a copy of the material, with its variants, that it can change alone"""

    bl_idname = "matsmith.copy"
    bl_label = "Make a Copy"

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str | None:
        if not (context.object and context.object.active_material):
            return "The slot has no material"
        return "The object is linked from another file" if context.object.library else None

    def run(self, context: bpy.types.Context) -> None:
        copy_for(context.object)


class Displace(Edit, bpy.types.Operator):
    """Subdivide the meshes that wear this material, and let the height move their surface"""

    bl_idname = "matsmith.displace"
    bl_label = "Displace"

    enable: BoolProperty(description="Off removes the subdivision", default=True, options=ONCE)
    faces: IntProperty(description="The budget. Default: the panel's", min=1, options=ONCE)

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str | None:
        return no_variant(context) or (None if context.mode == "OBJECT" else "Go to Object Mode")

    def run(self, context: bpy.types.Context) -> None:
        material = context.object.active_material
        if not self.enable:
            displacing.turn_off(material)
            return
        given = self.properties.is_property_set("faces")
        faces = displacing.turn_on(material, self.faces if given else material.matsmith.face_budget)
        self.report({"INFO"}, f"{material.name} is displaced on {faces:,} faces")


class FitDepth(Edit, bpy.types.Operator):
    """Go back to the depth that matches the normal map, and follow it from now on"""

    bl_idname = "matsmith.fit_depth"
    bl_label = "Fit Depth"

    def run(self, context: bpy.types.Context) -> None:
        material = context.object.active_material
        record = sets.record_of(sets.active(material).draft)
        adjusting.fit_depth(Tree(material), record, overrule=True)


class Measure(Edit, bpy.types.Operator):
    """Measure the UVs again, so that the tile size is right after you have edited them"""

    bl_idname = "matsmith.measure"
    bl_label = "Measure UVs"

    def run(self, context: bpy.types.Context) -> None:
        mapping.measure_all(context.object.active_material)


CLASSES = (Pick, Star, Discard, Recall, Show, Copy, Displace, FitDepth, Measure)
