"""The buttons of the Bake panel."""

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from ...jobs import baking, crops
from ...jobs.queue import Job, queue
from ...material import sets
from ...material.target import Target
from ...material.tree import Layer, layers_of
from .. import choices, requests
from ..settings.layer import REFINERS
from .base import ONCE
from .making import Modelled


class Baking(Modelled):
    size: IntProperty(description="The longer side, in pixels. Default: the panel's", options=ONCE)
    detail: FloatProperty(description="From 0 to 1. Default: the panel's", options=ONCE)
    external: BoolProperty(description="Save beside the .blend. Default: the panel's", options=ONCE)
    refiner: EnumProperty(items=REFINERS, options=ONCE)
    surface: StringProperty(description="Empty chooses it. Default: the panel's", options=ONCE)
    grain: FloatProperty(description="From 0 to 3. Default: the panel's", options=ONCE)

    def layers(self, context: bpy.types.Context) -> list[Layer]:
        return list(filter(sets.active, layers_of(context.object.active_material)))

    def wanted(self, context: bpy.types.Context, layer: Layer) -> baking.BakeOptions:
        """The panel's settings, with the layer's own surface."""
        own = choices.of(layer, ("surface", "grain"))
        return requests.bake_options(layer, own | self.given(), choices.settings_of(context))

    def models(self, context: bpy.types.Context) -> list[str]:
        wanted = (self.wanted(context, layer) for layer in self.layers(context))
        return sorted({o.location for o in wanted if requests.may_diffuse(o.detail, o.refiner)})

    def bake_all(self, context: bpy.types.Context, *, ask_if_slow: bool) -> list[Job]:
        """Layers that are large enough are left out. If all are, the first says so."""

        def ask(layer: Layer) -> Job:
            return baking.bake(layer, self.wanted(context, layer), ask_if_slow=ask_if_slow)

        layers = self.layers(context)
        small = [
            each
            for each in layers
            if not baking.is_large_enough(each, self.wanted(context, each).size)
        ]
        return requests.for_each(small or layers, ask)


class Bake(Baking, bpy.types.Operator):
    """Enlarge the maps that the material shows and add fine detail. They stay in the file"""

    bl_idname = "matsmith.bake"
    bl_label = "Bake"

    def jobs(self, context: bpy.types.Context) -> list[Job]:
        return self.bake_all(context, ask_if_slow=self.clicked)


class BakeSelected(Baking, bpy.types.Operator):
    """Bake each material of the selected objects once, with these settings and its own surface"""

    bl_idname = "matsmith.bake_selected"
    bl_label = "Bake Selected Objects"

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str | None:
        found = requests.with_variants(context.selected_objects)
        if any(queue.job_for(Target.of(layer)) for layer in found):
            return "One of their materials has a job running"
        return None if found else "No selected object has a draft to bake"

    def layers(self, context: bpy.types.Context) -> list[Layer]:
        return requests.with_variants(context.selected_objects)

    def jobs(self, context: bpy.types.Context) -> list[Job]:
        return self.bake_all(context, ask_if_slow=False)


class Crop(Baking, bpy.types.Operator):
    """Show the middle of the bake at 100%, and the surface that is chosen for it"""

    bl_idname = "matsmith.crop"
    bl_label = "Preview at 100%"

    def models(self, _: bpy.types.Context) -> list[str]:
        return []

    def jobs(self, context: bpy.types.Context) -> list[Job]:
        layer = choices.settings_of(context)
        return [crops.make(layer, requests.crop_options(layer, self.given()))]


CLASSES = (Bake, BakeSelected, Crop)
