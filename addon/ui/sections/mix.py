"""The Mix panel."""

from bpy.types import Context, UILayout

from ..choices import settings_of
from .redraw import draw_brushes, draw_mask

SWITCH = "use_mix"


def draw(layout: UILayout, context: Context) -> None:
    settings = settings_of(context)
    layout.use_property_split = False
    layout.prop(settings, "mix_prompt", text="", placeholder="grey cobblestones")
    row = layout.row()
    row.enabled = not settings.mix_mask
    row.prop(settings, "mix_amount")
    draw_brushes(layout, "mix_mask", "Or paint where it goes")
    draw_mask(layout, context, "mix_mask")
