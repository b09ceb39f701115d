"""The Layers panel, and the row that says which layer the rest of the panel shows."""

import bpy
from bpy.types import Context, UILayout

from ...material import stack
from ...material.tree import Layer, active_layer, find, layers_of


def tabs(layout: UILayout, material: bpy.types.Material) -> None:
    row = layout.row(align=True)
    for layer in layers_of(material):
        shown = layer == active_layer(material)
        row.operator("matsmith.pick_layer", text=_title(layer), depress=shown).layer = layer.name


def draw(layout: UILayout, context: Context) -> None:
    material = context.object.active_material
    base = material.matsmith
    for layer in base.layers:
        column = layout.box().column()
        row = column.row()
        row.label(text=f"{_title(layer)}: {layer.prompt}", translate=False)
        row.operator(
            "matsmith.remove_layer", text="", icon="TRASH", emboss=False
        ).layer = layer.name
        column.prop(layer, "mask")
        if paint := find(layer, "paint"):
            column.prop(paint, "layer_name", text="Attribute")
        for name in ("amount", "softness", "tile_size"):
            column.prop(layer, name)
    if not stack.refusal(material):
        column = layout.column(align=True)
        column.use_property_split = False
        column.prop(base, "new_prompt", text="", placeholder="green moss")
        column.prop(base, "new_mask", text="")
        row = column.row(align=True)
        row.operator("matsmith.add_layer", icon="ADD")
        row.operator("matsmith.layer_from_variant", text="", icon="DUPLICATE")
    layout.prop(base, "wetness")


def _title(layer: Layer) -> str:
    return str(layer.name.title() or "Base")
