"""The panel for maps from elsewhere."""

from bpy.types import Context, UILayout

from ...material import sets
from ..choices import settings_of
from ..widgets import paragraph


def draw(layout: UILayout, context: Context) -> None:
    column = layout.column(align=True)
    column.operator("matsmith.import_set", icon="IMPORT")
    column.operator("matsmith.adopt", icon="NODE_MATERIAL")
    if variant := sets.active(settings_of(context)):
        column = layout.column(align=True)
        for line in variant.report.splitlines():
            paragraph(column, context, line, "DOT")
