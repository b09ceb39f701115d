"""The Redraw panel."""

import numpy as np
from bpy.types import Context, UILayout

from ...material import images, masks, sets, shown, variants
from ...material.target import Target
from .. import gallery, icons, pictures
from ..choices import settings_of
from ..operators.painting import PLACES


def draw(layout: UILayout, context: Context) -> None:
    layer = settings_of(context)
    layout.use_property_split = False
    draw_brushes(layout, "redraw_mask", "Paint the region")
    subject = variants.subject_of(sets.active(layer))
    layout.prop(layer, "redraw_prompt", text="", placeholder=subject or "green moss")
    row = layout.row()
    row.scale_y = 1.5
    row.operator("matsmith.redraw", icon="BRUSH_DATA")
    # Last, or its picture would move the button away from the click that ends the painting.
    draw_mask(layout, context, "redraw_mask")


def draw_brushes(layout: UILayout, name: str, heading: str) -> None:
    column = layout.column(align=True)
    column.label(text=heading)
    row = column.row(align=True)
    for place, text, _ in PLACES:
        button = row.operator("matsmith.paint", text=text)
        button.on, button.mask = place, name


def draw_mask(layout: UILayout, context: Context, name: str) -> None:
    """Its image, and where it lies on the variant in use."""
    layer = settings_of(context)
    layout.template_ID(layer, name, open="image.open")
    if not (mask := getattr(layer, name)):
        return
    if not (variant := sets.active(layer)):
        icons.draw(layout, context, icons.of_image(mask))
        return
    target = Target.of(layer)

    def make() -> np.ndarray | None:
        if not (variant := sets.active(layer := target.find())):
            return None
        tile = pictures.flat(variant.draft)
        return pictures.marked(tile, masks.coverage(getattr(layer, name), tile.shape[:2]))

    state = mask.session_uid, images.stamp(mask), shown.reloads(mask), gallery.state_of(variant)
    icons.draw(layout, context, icons.of(name, state, make))
