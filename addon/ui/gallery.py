"""The grid of variants."""

import base64
from typing import Any

import bpy
import bpy.utils.previews
import numpy as np

from matsmith.contract.progress import PREVIEW_SIDE

from ..material import pixels
from . import widgets
from .choices import settings_of

CELL_PIXELS, UNIT_PIXELS = 76, 20
MAX_ICONS = 512

_icons: list[Any] = []


def draw(layout: bpy.types.UILayout, context: bpy.types.Context, preview: str | None) -> None:
    """After the variants comes a preview of the next, whose place is kept while it is empty."""
    settings = settings_of(context)
    room = widgets.width_of(context) - 45
    columns = max(round(room / CELL_PIXELS), 2)
    scale = room / columns / UNIT_PIXELS * 0.92
    rows, count = layout.column(), len(settings.variants)
    for start in range(0, count + (preview is not None), columns):
        row = rows.grid_flow(row_major=True, columns=columns, even_columns=True)
        for number in range(start, start + columns):
            cell = row.column(align=True)
            if number < count:
                variant = settings.variants[number]
                _cell(cell, variant, variant.name == settings.active, scale)
            elif number == count and preview is not None:
                cell.template_icon(_preview_icon(preview) if preview else 0, scale=scale)
                cell.label()
                cell.label()
            else:
                cell.label()


def _cell(cell: bpy.types.UILayout, variant: Any, active: bool, scale: float) -> None:
    # Blender has no button with a large picture, and one laid under the picture misses clicks.
    cell.template_icon(_icon(variant), scale=scale)
    use = cell.operator("matsmith.pick", text="In Use" if active else "Use", depress=active)
    use.variant = variant.name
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
            icon.image_pixels_float.foreach_set(pixels.premultiplied(image))
    return int(icons[variant.name].icon_id)


def _preview_icon(preview: str) -> int:
    return picture_icon("preview", base64.b64decode(preview), (PREVIEW_SIDE, PREVIEW_SIDE))


def picture_icon(kind: str, rgb: bytes, size: tuple[int, int]) -> int:
    """From rows of 8-bit RGB. It takes the place of the last picture of its kind."""
    (icons,), key = _icons, f"{kind} {hash(rgb)}"
    if key not in icons:
        for old in [name for name in icons if name.startswith(f"{kind} ")]:
            del icons[old]
        colours = np.frombuffer(rgb, np.uint8).reshape(size[1], size[0], 3)
        icon = icons.new(key)
        icon.image_size = size
        opaque = np.pad(
            colours[::-1] / np.float32(255), ((0, 0), (0, 0), (0, 1)), constant_values=1
        )
        icon.image_pixels_float.foreach_set(opaque.ravel())
    return int(icons[key].icon_id)


def register() -> None:
    _icons.append(bpy.utils.previews.new())


def unregister() -> None:
    bpy.utils.previews.remove(_icons.pop())
