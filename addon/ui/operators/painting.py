"""The brush that marks a region of the tile, on the object or in the image editor.

Blender's own texture paint goes by the mesh's UVs, which the tiles need not follow.
"""

from typing import Any

import bpy
import gpu
import numpy as np
from bpy.props import EnumProperty
from bpy.types import Context, Event
from gpu_extras.presets import draw_circle_2d, draw_texture_2d

from ...material import images, masks, pixels, probing, shown
from ...material.target import Target
from .. import pictures
from ..canvas import Canvas
from ..choices import settings_of
from .base import ONCE, no_variant
from .viewing import ViewTool

PLACES = (
    ("object", "On the Object", "Paint in the 3D viewport. Each repeat of the tile follows"),
    ("tile", "On the Tile", "Paint on the flat tile in the image editor, across its edges too"),
)
MASKS = (("redraw_mask", "Redraw", "What is redrawn"), ("mix_mask", "Mix", "The second prompt"))
SIZE_KEYS = {"LEFT_BRACKET": 0.8, "RIGHT_BRACKET": 1.25}
PAINT = pixels.to_linear(pictures.MARK)  # An editor blends in linear light.
RADIUS = 24  # Pixels.
VIEW_SIDE = 800  # A larger view is painted and shown at this resolution.


class Paint(ViewTool, bpy.types.Operator):
    """Mark a region with a brush. Enter, or a click outside the view, ends it"""

    bl_idname = "matsmith.paint"
    bl_label = "Paint Region"
    hint = "Drag: Paint  |  Ctrl: Erase  |  [ ]: Size  |  Ctrl Z: Undo"

    on: EnumProperty(items=PLACES, options=ONCE)
    mask: EnumProperty(items=MASKS, options=ONCE)

    @classmethod
    def description(cls, _: Context, properties: Any) -> str:
        return next(text for name, _, text in PLACES if name == properties.on)

    @classmethod
    def obstacle(cls, context: Context) -> str | None:
        return no_variant(context) or super().obstacle(context)

    def run(self, context: Context) -> None:
        layer = settings_of(context)
        maps = shown.maps_of(layer)
        self.target = Target.of(layer)
        self.backdrop = pixels.to_linear(pictures.flat(maps.stored, masks.SIDE))
        self.canvas = Canvas(masks.coverage(getattr(layer, self.mask), self.backdrop.shape[:2]))
        self.radius, self.is_painted = RADIUS * context.preferences.system.ui_scale, False
        self.last_view: Any = None
        self.probed: Any = None
        self.overlay: Any = None
        if self.on == "tile":
            self.open(context, "IMAGE_EDITOR", image=maps.images.get("basecolor"), show_repeat=True)
        else:
            self.open(context, "VIEW_3D")

    def press(self) -> None:
        self._look()
        self.canvas.begin()

    def drag(self, start: tuple[int, int], event: Event) -> None:
        first, last = ((x * self.scale, y * self.scale) for x, y in (start, self.pointer))
        self.canvas.stroke(first, last, max(self.radius * self.scale, 1), float(not event.ctrl))
        self.overlay, self.is_painted = None, True

    def key(self, event: Event) -> None:
        if event.type in SIZE_KEYS:
            self.radius = min(max(self.radius * SIZE_KEYS[event.type], 2), 500)
        elif event.type == "Z" and (event.ctrl or event.oskey):
            self.canvas.undo()
            self.overlay = None

    def tick(self) -> None:
        """The view is probed once it has come to rest."""
        view, self.last_view = self.last_view, self._view()
        if view == self.last_view:
            self._look()

    def draw_view(self) -> None:
        if self.probed == self._view():
            self.overlay = self.overlay or self._overlay()
            draw_texture_2d(self.overlay, (0, 0), self.region.width, self.region.height)
        if self.pointer:
            draw_circle_2d(self.pointer, (1, 1, 1, 0.9), self.radius, segments=48)

    def keep(self) -> None:
        """As a new image, so that undo takes the paint back and the artist's own is not changed."""
        if not self.is_painted:
            return
        layer, mask = self.target.resolve(), self.canvas.mask
        images.replace(layer, self.mask, None)  # First, so that the new one gets its name.
        if mask.any():
            setattr(layer, self.mask, masks.pack("Mask", pixels.encode_png(mask)))

    def _view(self) -> tuple[Any, ...]:
        size = self.region.width, self.region.height
        if self.on == "tile":
            return size, *(self.region.view2d.region_to_view(*at) for at in ((0, 0), size))
        return size, self.region.data.view_matrix.copy(), self.region.data.window_matrix.copy()

    def _look(self) -> None:
        if (view := self._view()) == self.probed:
            return
        size, *frame = view
        self.scale = min(VIEW_SIDE / max(size), 1)
        width, height = (max(round(side * self.scale), 4) for side in size)
        if self.on == "tile":
            (left, bottom), (right, top) = frame
            across = left + (np.arange(width) + 0.5) / width * (right - left)
            up = bottom + (np.arange(height) + 0.5) / height * (top - bottom)
            coordinates = np.dstack(np.meshgrid(across, up)) % 1
        else:
            layer, (camera, projection) = self.target.resolve(), frame
            coordinates = probing.tile_coordinates(layer, camera, projection, (width, height))
        self.canvas.look(coordinates)
        self.probed, self.overlay = view, None
        self.region.tag_redraw()

    def _overlay(self) -> gpu.types.GPUTexture:
        """A solid viewport does not show the maps, so there they are drawn under the paint."""
        mask = self.canvas.mask
        tile = np.empty((*mask.shape, 4), np.float32)
        if self.on == "object" and self.area.spaces.active.shading.type in ("SOLID", "WIREFRAME"):
            tile[..., :3], tile[..., 3] = pictures.marked(self.backdrop, mask, PAINT), 1
        else:
            tile[..., :3], tile[..., 3] = PAINT, mask * pictures.MARK_OPACITY
        values = self.canvas.shown(tile)
        values[..., 3] *= self.canvas.seen
        data = gpu.types.Buffer("FLOAT", values.size, values.ravel())
        return gpu.types.GPUTexture(values.shape[1::-1], format="RGBA16F", data=data)


CLASSES = (Paint,)
