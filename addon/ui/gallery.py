"""The variants, as cards to click."""

import base64
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.props import EnumProperty, PointerProperty
from bpy.types import Context, UILayout

from matsmith.contract.progress import PREVIEW_SIDE

from ..material import images, sets, shown, variants
from ..material.target import Target
from ..material.tree import Layer
from . import icons, pictures, widgets

VIEWS = (
    ("flat", "Flat", "One tile, lit to show its relief", "MESH_PLANE", 0),
    ("tiled", "Tiled", "Two tiles by two, to judge the repeat", "MESH_GRID", 1),
    ("ball", "Ball", "On a lit ball, to judge the gloss and the metal", "MATSPHERE", 2),
)
CARD_PIXELS = {"small": 76, "medium": 116, "large": 232}
PAGE_PIXELS = 400  # The height beyond which the cards are paged.
GAP_PIXELS, CAPTION_UNITS = 8, 1.3


class Gallery(bpy.types.PropertyGroup):
    view: EnumProperty(name="View", description="How the variants are shown", items=VIEWS)
    size: EnumProperty(
        name="Size",
        description="How large the variants are shown",
        items=[
            (name, name.title(), f"About {side} pixels wide") for name, side in CARD_PIXELS.items()
        ],
        default="medium",
    )


@dataclass
class Scroll:
    """It is no part of the file, so that turning a page is no step of undo."""

    card: int = 0
    """The first that is shown."""
    active: str = ""
    count: int = 0

    def rows(self, layer: Layer, count: int, columns: int, most: int) -> range:
        """Those to show. They follow a new card and a new pick."""
        first, last = self.card // columns, (count - 1) // columns
        if count > self.count:
            first = last
        if layer.active != self.active:
            row = layer.variants.find(layer.active) // columns
            first = min(max(first, row - most + 1), row)
        first = max(min(first, last - most + 1), 0)
        self.card, self.active, self.count = first * columns, layer.active, count
        return range(first, min(first + most, last + 1))


_scrolls: dict[tuple[int, str, int], Scroll] = {}


def scroll_of(context: Context, layer: Layer) -> Scroll:
    key = layer.id_data.session_uid, layer.name, context.area.as_pointer()
    return _scrolls.setdefault(key, Scroll())


def draw(layout: UILayout, context: Context, layer: Layer, preview: str | None) -> None:
    """After the variants comes a preview of the next, whose place is kept while it is empty."""
    if not (count := len(layer.variants) + (preview is not None)):
        return
    options, room = context.window_manager.matsmith, widgets.room(context) + GAP_PIXELS
    columns = max(round(room / CARD_PIXELS[options.size]), 1)
    side = room / columns - GAP_PIXELS
    rows = scroll_of(context, layer).rows(layer, count, columns, max(int(PAGE_PIXELS / side), 2))
    grid, scale = layout.column(), side / icons.UNIT_PIXELS
    for row in rows:
        cards = grid.grid_flow(row_major=True, columns=columns, even_columns=True)
        grid.separator(factor=0.4)
        for number in range(row * columns, (row + 1) * columns):
            card = cards.column()
            if number < len(layer.variants):
                _card(card, layer, layer.variants[number], options.view, scale)
            elif number < count:
                card.template_icon(_preview_icon(preview) if preview else 0, scale=scale)
                card.label()
            else:
                card.label()
    if layer.variants:
        _tools(
            layout.row(), layer, options, range(rows.start * columns, rows.stop * columns), count
        )


def _card(card: UILayout, layer: Layer, variant: Any, view: str, scale: float) -> None:
    # No button takes a large picture. So the button is given no room, and spills out behind it.
    slot = card.column()
    slot.ui_units_y = 0.01
    button = slot.column()
    button.scale_y = scale + CAPTION_UNITS
    pick = button.operator("matsmith.pick", text="", depress=variant.name == layer.active)
    pick.variant = variant.name
    card.template_icon(_icon(layer, variant, view), scale=scale)
    caption = card.row(align=True)
    if size := variants.size_mark(variant):
        caption.label(text=size, icon="RENDER_STILL", translate=False)
    else:
        caption.label(text=f"  {layer.variants.find(variant.name) + 1}", translate=False)
    star = "SOLO_ON" if variant.starred else "SOLO_OFF"
    caption.operator("matsmith.star", text="", icon=star, emboss=False).variant = variant.name


def _tools(row: UILayout, layer: Layer, options: Gallery, page: range, count: int) -> None:
    row.row(align=True).prop(options, "view", expand=True, icon_only=True)
    pager = row.row(align=True)
    pager.scale_x = 1.6
    if page.start or page.stop < count:
        for way, icon, possible in (
            (-1, "TRIA_UP", page.start),
            (1, "TRIA_DOWN", page.stop < count),
        ):
            button = pager.row(align=True)
            button.enabled = bool(possible)
            button.operator("matsmith.page", text="", icon=icon).cards = way * len(page)
    tools = row.row(align=True)
    tools.alignment = "RIGHT"
    recall, variant = tools.row(align=True), sets.active(layer)
    recall.enabled = bool(variant and sets.record_of(variant.draft).recipe)
    recall.operator("matsmith.recall", text="", icon="RECOVER_LAST")
    tools.operator("matsmith.discard", text="", icon="TRASH")
    tools.menu(Menu.bl_idname, text="", icon="DOWNARROW_HLT")


class Menu(bpy.types.Menu):
    bl_idname = "MATSMITH_MT_gallery"
    bl_label = "Variants"
    bl_description = "Step through the variants, and choose the size of their pictures"

    def draw(self, context: Context) -> None:
        layout = self.layout
        layout.operator("matsmith.step", text="Previous Variant", icon="BACK").by = -1
        layout.operator("matsmith.step", text="Next Variant", icon="FORWARD").by = 1
        layout.prop_menu_enum(context.window_manager.matsmith, "size", text="Picture Size")


def state_of(variant: Any) -> object:
    """Changes when its draft is painted."""
    found = sets.images_of(variant.draft, ("basecolor", "normal")).values()
    return [(images.stamp(i), i.is_dirty and shown.reloads(i)) for i in found]


def _icon(layer: Layer, variant: Any, view: str) -> int:
    target, key = Target.of(layer), variant.name

    def make() -> np.ndarray | None:
        found = (layer := target.find()) and sets.by_key(layer, key)
        return getattr(pictures, view)(found.draft) if found else None

    return icons.of(f"{view} {target.material} {key}", state_of(variant), make)


def _preview_icon(preview: str) -> int:
    return icons.of_bytes("preview", base64.b64decode(preview), (PREVIEW_SIDE, PREVIEW_SIDE))


CLASSES = (Gallery, Menu)


def register() -> None:
    bpy.types.WindowManager.matsmith = PointerProperty(type=Gallery)


def unregister() -> None:
    del bpy.types.WindowManager.matsmith
