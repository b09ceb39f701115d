"""The grid of variants."""

from typing import Any

import bpy
import bpy.utils.previews

from ..material import images
from . import widgets

CELL_PIXELS, UNIT_PIXELS = 76, 20
MAX_ICONS = 512

_icons: list[Any] = []


def draw(layout: bpy.types.UILayout, context: bpy.types.Context) -> None:
    settings = context.object.active_material.matsmith
    room = widgets.width_of(context) - 45
    columns = max(round(room / CELL_PIXELS), 2)
    scale = room / columns / UNIT_PIXELS * 0.92
    rows = layout.column()
    for start in range(0, len(settings.variants), columns):
        row = rows.grid_flow(row_major=True, columns=columns, even_columns=True)
        shown = settings.variants[start : start + columns]
        for variant in shown:
            _cell(row.column(align=True), variant, variant.name == settings.active, scale)
        for _ in range(columns - len(shown)):
            row.label()


def _cell(cell: bpy.types.UILayout, variant: Any, active: bool, scale: float) -> None:
    # A button's own icon stays small. So the button takes no room, and the picture is drawn on it.
    holder = cell.column(align=True)
    holder.ui_units_y = 0.001
    button = holder.column(align=True)
    button.scale_y = scale
    button.operator("matsmith.pick", text="", depress=active).variant = variant.name
    cell.template_icon(_icon(variant), scale=scale)
    tools = cell.grid_flow(row_major=True, columns=3, even_columns=True, align=True)
    star = "SOLO_ON" if variant.starred else "SOLO_OFF"
    for name, icon in (("star", star), ("recall", "RECOVER_LAST"), ("discard", "TRASH")):
        tools.operator(f"matsmith.{name}", text="", icon=icon).variant = variant.name


def _icon(variant: Any) -> int:
    """A variant's key is random and its thumbnail never changes, so undo cannot outdate these."""
    (icons,) = _icons
    if variant.name not in icons:
        if len(icons) >= MAX_ICONS:
            icons.clear()
        icon = icons.new(variant.name)
        if (image := variant.draft.thumbnail) and image.size[0]:
            icon.image_size = image.size
            icon.image_pixels_float.foreach_set(images.premultiplied(image))
    return int(icons[variant.name].icon_id)


def register() -> None:
    _icons.append(bpy.utils.previews.new())


def unregister() -> None:
    bpy.utils.previews.remove(_icons.pop())
