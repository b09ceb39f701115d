"""The buttons that change a material at once."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty

from matsmith.contract.errors import InputError
from matsmith.contract.messages import JobKind
from matsmith.contract.patterns import PATTERNS, nearest_counts

from ...jobs.queue import queue
from ...material import adjusting, displacing, mapping, sets, variants
from ...material.copying import copy_for
from ...material.target import Target
from ...material.tree import Layer, Tree, layers_of
from .. import gallery, requests
from ..choices import settings_of
from .base import ONCE, Button, no_variant


class Edit(Button):
    bl_options = {"UNDO"}


class OnVariant(Edit):
    variant: StringProperty(description="Its name. Default: the active one", options=ONCE)

    def chosen(self, context: bpy.types.Context) -> tuple[Layer, Any]:
        """A variant's name tells its layer."""
        material = context.object.active_material
        key = self.variant or settings_of(context).active
        for layer in layers_of(material):
            if variant := sets.by_key(layer, key):
                return layer, variant
        raise InputError(f"{material.name} has no variant {self.variant!r}.")


class Pick(OnVariant, bpy.types.Operator):
    """Put this variant on the material"""

    bl_idname = "matsmith.pick"
    bl_label = "Pick Variant"

    @classmethod
    def description(cls, context: bpy.types.Context, properties: Any) -> str:
        variant = sets.by_key(settings_of(context), properties.variant)
        return f"Put this on the material:\n{variants.describe(variant)}" if variant else ""

    def run(self, context: bpy.types.Context) -> None:
        variants.pick(*self.chosen(context))


class Step(Edit, bpy.types.Operator):
    """Put the next or the previous variant on the material"""

    bl_idname = "matsmith.step"
    bl_label = "Step Through Variants"

    by: IntProperty(description="How many places on, or back", default=1, options=ONCE)

    def run(self, context: bpy.types.Context) -> None:
        layer = settings_of(context)
        number = (layer.variants.find(layer.active) + self.by) % len(layer.variants)
        variants.pick(layer, layer.variants[number])


class Page(Button, bpy.types.Operator):
    """Show the earlier or the later variants"""

    bl_idname = "matsmith.page"
    bl_label = "Page Through Variants"
    bl_options = {"INTERNAL"}
    changes_material = False

    cards: IntProperty(description="How many to move on by", options=ONCE)

    def run(self, context: bpy.types.Context) -> None:
        gallery.scroll_of(context, settings_of(context)).card += self.cards
        context.area.tag_redraw()


class Star(OnVariant, bpy.types.Operator):
    """Keep this variant. The oldest unstarred ones make room for new ones"""

    bl_idname = "matsmith.star"
    bl_label = "Star Variant"

    def run(self, context: bpy.types.Context) -> None:
        layer, variant = self.chosen(context)
        variant.starred, layer.id_data.use_fake_user = not variant.starred, True


class Discard(OnVariant, bpy.types.Operator):
    """Remove the variant in use, and its bake, from the file"""

    bl_idname = "matsmith.discard"
    bl_label = "Discard Variant"

    def run(self, context: bpy.types.Context) -> None:
        layer, variant = self.chosen(context)
        key, baking = variant.name, queue.job_for(Target.of(layer), JobKind.BAKE)
        variants.discard(layer, [key])
        if baking and baking.variant == key:
            queue.cancel(baking)


class Recall(OnVariant, bpy.types.Operator):
    """Set the panel to the recipe of the variant in use. If it came from another, go back to it"""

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
        layer, variant = self.chosen(context)
        if not sets.is_whole(getattr(variant, self.maps)):
            raise InputError(f"This variant has no {self.maps}.")
        variant.shows_bake = self.maps == "bake"
        variants.pick(layer, variant)


class Copy(Edit, bpy.types.Operator):
    """Give this object a copy of the material, with its variants, that it can change alone"""

    bl_idname = "matsmith.copy"
    bl_label = "Make a Copy"
    changes_material = False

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
        budget = self.faces if given else material.matsmith.face_budget
        faces, length = displacing.turn_on(material, budget)
        millimetres = length * context.scene.unit_settings.scale_length * 1000
        self.report(
            {"INFO"}, f"{material.name} is displaced on {faces:,} faces of {millimetres:.0f} mm"
        )


class FitDepth(Edit, bpy.types.Operator):
    """Go back to the depth that matches the normal map, and follow it from now on"""

    bl_idname = "matsmith.fit_depth"
    bl_label = "Fit Depth"

    def run(self, context: bpy.types.Context) -> None:
        base = context.object.active_material.matsmith
        record = sets.record_of(sets.active(base).draft)
        adjusting.fit_depth(Tree(base), record, overrule=True)


class FitCounts(Edit, bpy.types.Operator):
    """Take the nearest rows and columns with which this pattern tiles"""

    bl_idname = "matsmith.fit_counts"
    bl_label = "Fit Counts"

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str | None:
        return None if settings_of(context).pattern in PATTERNS else "A sketch has no counts"

    def run(self, context: bpy.types.Context) -> None:
        layer = settings_of(context)
        layer.rows, layer.columns = nearest_counts(layer.pattern, layer.rows, layer.columns)


class Measure(Edit, bpy.types.Operator):
    """Measure the material's objects now. That also happens by itself whenever one changes"""

    bl_idname = "matsmith.measure"
    bl_label = "Measure UVs"

    def run(self, context: bpy.types.Context) -> None:
        mapping.measure(context.object.active_material)


CLASSES = (
    Pick,
    Step,
    Page,
    Star,
    Discard,
    Recall,
    Show,
    Copy,
    Displace,
    FitDepth,
    FitCounts,
    Measure,
)
