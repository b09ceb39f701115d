"""The Rework panel: new variants from the one in use."""

from bpy.types import Context, UILayout

from ..choices import settings_of


def draw(layout: UILayout, context: Context) -> None:
    layout.use_property_split = False
    column = layout.column(align=True)
    row = column.row(align=True)
    row.operator("matsmith.vary")
    row.operator("matsmith.restyle")
    column.prop(settings_of(context), "strength")
