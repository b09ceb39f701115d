"""The Pattern panel."""

from bpy.types import Context, UILayout

from matsmith.contract.errors import InputError
from matsmith.contract.patterns import nearest_counts

from .. import guides, icons, pictures
from ..choices import settings_of
from ..settings.guides import SKETCH
from ..widgets import paragraph

SWITCH = "use_pattern"


def draw(layout: UILayout, context: Context) -> None:
    settings = settings_of(context)
    layout.prop(settings, "pattern")
    if settings.pattern == SKETCH:
        layout.template_ID(settings, "sketch", new="image.new", open="image.open")
        if settings.sketch:
            icons.draw(layout, context, icons.of_image(settings.sketch))
        paragraph(layout, context, "Draw one tile, with black joints on white.", "INFO")
        return
    column = layout.column(align=True)
    for name in guides.COUNTS:
        column.prop(settings, name)
    layout.prop(settings, "unit_length_mm")
    try:
        pattern, seed = guides.layout_of(settings), settings.seed
    except InputError as error:
        paragraph(layout, context, str(error), "ERROR")
        rows, columns = nearest_counts(settings.pattern, settings.rows, settings.columns)
        layout.operator("matsmith.fit_counts", text=f"Use {rows} by {columns}")
        return
    icon = icons.of("pattern", (pattern, seed), lambda: pictures.pattern(pattern, seed))
    icons.draw(layout, context, icon)
    if settings.unit_length:
        metres = settings.unit_length_mm / 1000 / guides.unit_share(pattern)
        layout.label(text=f"One tile is {metres:.2f} m wide", icon="DRIVER_DISTANCE")
