"""The buttons of the Layers panel."""

from typing import Any

import bpy
from bpy.props import EnumProperty, FloatProperty, StringProperty

from matsmith.contract.errors import InputError
from matsmith.contract.limits import check_number

from ...jobs.queue import Job
from ...material import stack
from ...material.target import Target
from ...material.tree import Layer
from .. import choices, requests
from ..guides import Guide
from ..settings.layer import MASKS
from .base import ONCE, busy, no_variant
from .editing import Edit, OnVariant
from .making import Drafting


def _no_room(context: bpy.types.Context) -> str | None:
    return no_variant(context) or stack.refusal(context.object.active_material)


class Covering:
    mask: EnumProperty(items=MASKS, options=ONCE)
    amount: FloatProperty(description="The share that it covers, from 0 to 1", options=ONCE)
    softness: FloatProperty(description="Of its edge, from 0 to 1", options=ONCE)

    def covering(self: Any, context: bpy.types.Context) -> dict[str, Any]:
        """The new layer's settings."""
        is_set, base = self.properties.is_property_set, context.object.active_material.matsmith
        values = {"mask": self.mask if is_set("mask") else base.new_mask}
        values |= {"amount": 1} if values["mask"] == "paint" else {}
        for name in filter(is_set, ("amount", "softness")):
            values[name] = getattr(self, name)
            check_number(name, values[name], 0.0, 1.0)
        return values


class AddLayer(Drafting, Covering, bpy.types.Operator):
    """Make another material from this prompt, and put it over the first"""

    bl_idname = "matsmith.add_layer"
    bl_label = "Add Layer"

    prompt: StringProperty(description="Default: the Layers panel's", options=ONCE)
    variant: StringProperty(description="Takes this variant, and generates nothing", options=ONCE)

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str | None:
        return _no_room(context) or busy(context)

    def start(self, context: bpy.types.Context) -> list[Job]:
        if not self.variant:
            return super().start(context)
        stack.add_from(*OnVariant.chosen(self, context), self.covering(context))
        bpy.ops.ed.undo_push(message=self.bl_label)
        return []

    def ask(self, target: Target, settings: Any, given: dict[str, Any]) -> Job:
        given, values = (
            {"prompt": settings.id_data.matsmith.new_prompt} | given,
            self.covering(bpy.context),
        )
        values["is_active"] = self.clicked  # A script goes on with the layer that it had.
        return requests.draft(target, settings, given, Guide(), values)


class LayerFromVariant(Edit, Covering, bpy.types.Operator):
    """Put the variant that is in use over the material as a layer, with settings of its own"""

    bl_idname = "matsmith.layer_from_variant"
    bl_label = "Layer from Variant"

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str | None:
        return _no_room(context)

    def run(self, context: bpy.types.Context) -> None:
        layer = choices.settings_of(context)
        stack.add_from(
            layer, layer.variants[layer.active], self.covering(context) | {"is_active": True}
        )


class OnLayer(Edit):
    layer: StringProperty(description="Its name. Default: the active one", options=ONCE)

    def chosen(self: Any, context: bpy.types.Context) -> Layer:
        material = context.object.active_material
        if not self.properties.is_property_set("layer"):
            return choices.settings_of(context)
        if layer := material.matsmith.layers.get(self.layer) if self.layer else material.matsmith:
            return layer
        raise InputError(f"{material.name} has no layer {self.layer!r}.")


class PickLayer(OnLayer, bpy.types.Operator):
    """Show this layer's prompt, variants and adjustments in the panel"""

    bl_idname = "matsmith.pick_layer"
    bl_label = "Pick Layer"

    def run(self, context: bpy.types.Context) -> None:
        context.object.active_material.matsmith.active_layer = self.chosen(context).name


class RemoveLayer(OnLayer, bpy.types.Operator):
    """Take this layer off the material, and discard its variants"""

    bl_idname = "matsmith.remove_layer"
    bl_label = "Remove Layer"

    @classmethod
    def obstacle(cls, context: bpy.types.Context) -> str | None:
        return no_variant(context) or busy(context)

    def run(self, context: bpy.types.Context) -> None:
        if not (layer := self.chosen(context)).name:
            raise InputError("The base cannot be removed. Name one of the layers over it.")
        stack.remove(layer)


CLASSES = (AddLayer, LayerFromVariant, PickLayer, RemoveLayer)
