"""The Mapping panel."""

from bpy.types import Context, UILayout

from ...material import tree
from ...material.mapping import pattern_of
from ..choices import settings_of
from ..widgets import paragraph


def draw(layout: UILayout, context: Context) -> None:
    layer, base = settings_of(context), context.object.active_material.matsmith
    layout.prop(base, "mapping")
    if base.mapping == "world" or base.origin:
        layout.prop(base, "origin")
    node = tree.find(base, "mapping")
    if base.mapping == "plain" and node and layer == base:
        column = layout.column(align=True)
        for axis, text in enumerate(("Repeats U", "V")):
            column.prop(node.inputs["Scale"], "default_value", index=axis, text=text)
    else:
        layout.prop(layer, "tile_size")
    layout.prop(layer, "rotation")
    layout.prop(base, "offset")
    layout.prop(base, "hide_repeat")
    if base.hide_repeat:
        paragraph(layout, context, pattern_of(layer), "INFO")
    for name in ("variation", "object_offset"):
        layout.prop(layer, name)
