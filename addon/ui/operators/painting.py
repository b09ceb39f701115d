"""The brush that marks a region of the tile, on the object or in the image editor.

Blender's own texture paint goes by the mesh's UVs, which the tiles need not follow.
"""

from contextlib import ExitStack
from typing import Any

import bpy
import gpu
import numpy as np
from bpy.props import EnumProperty
from bpy.types import Context, Event
from gpu_extras.presets import draw_circle_2d, draw_texture_2d

from matsmith.contract.errors import MatsmithError

from ...material import images, masks, moments, pixels, probing, shown
from ...material.target import Target
from .. import pictures
from ..canvas import Canvas, Point
from ..choices import settings_of
from .base import ONCE, Button, no_variant

PLACES = (
    ("object", "On the Object", "Paint in the 3D viewport. Each repeat of the tile follows"),
    ("tile", "On the Tile", "Paint on the flat tile in the image editor, across its edges too"),
)
MASKS = (("redraw_mask", "Redraw", "What is redrawn"), ("mix_mask", "Mix", "The second prompt"))
EDITORS = {"object": "VIEW_3D", "tile": "IMAGE_EDITOR"}
HINT = "Drag: Paint  |  Ctrl: Erase  |  [ ]: Size  |  Ctrl Z: Undo  |  Enter: Done  |  Esc: Cancel"
NAVIGATION = ("MIDDLEMOUSE", "WHEEL", "TRACKPAD", "MOUSEROTATE", "NDOF", "NUMPAD", "HOME")
SIZE_KEYS = {"LEFT_BRACKET": 0.8, "RIGHT_BRACKET": 1.25}
RADIUS = 24  # Pixels.
VIEW_SIDE = 800  # A larger view is painted and shown at this resolution.
SETTLE_SECONDS = 0.2


class Paint(Button, bpy.types.Operator):
    """Mark a region with a brush. Enter, or a click outside the view, ends it"""

    bl_idname = "matsmith.paint"
    bl_label = "Paint Region"
    bl_options = {"UNDO", "INTERNAL"}

    on: EnumProperty(items=PLACES, options=ONCE)
    mask: EnumProperty(items=MASKS, options=ONCE)

    @classmethod
    def description(cls, _: Context, properties: Any) -> str:
        return next(text for name, _, text in PLACES if name == properties.on)

    @classmethod
    def obstacle(cls, context: Context) -> str | None:
        if bpy.app.background:
            return "Painting needs a window"
        waiting = moments.obstacle()
        return no_variant(context) or (waiting and f"This has to wait for {waiting}")

    def invoke(self, context: Context, _: Event) -> set[str]:
        return {"RUNNING_MODAL"} if self.execute(context) == {"FINISHED"} else {"CANCELLED"}

    def run(self, context: Context) -> None:
        layer = settings_of(context)
        maps = shown.maps_of(layer)
        self.target, self.backdrop = Target.of(layer), pictures.flat(maps.stored, masks.SIDE)
        self.canvas = Canvas(masks.coverage(getattr(layer, self.mask), self.backdrop.shape[:2]))
        self.radius = RADIUS * context.preferences.system.ui_scale
        self.pointer: Any = None
        self.is_down, self.is_painted = False, False
        self.last_view: Any = None
        self.probed = self.overlay = self.last_view
        self.undo = ExitStack()
        self._open_editor(context, maps.images.get("basecolor"))
        manager, space = context.window_manager, type(self.area.spaces.active)
        handle = space.draw_handler_add(self._draw, (), "WINDOW", "POST_PIXEL")
        self.undo.callback(space.draw_handler_remove, handle, "WINDOW")
        timer = manager.event_timer_add(SETTLE_SECONDS, window=context.window)
        self.undo.callback(manager.event_timer_remove, timer)
        manager.modal_handler_add(self)

    def modal(self, context: Context, event: Event) -> set[str]:
        try:
            result = self._handle(context, event)
        except MatsmithError as error:
            self.report({"ERROR"}, str(error))
            result = {"FINISHED"}
        except Exception:
            self.cancel(context)
            raise
        if result & {"FINISHED", "CANCELLED"}:
            self.cancel(context)
        if "FINISHED" in result and self.is_painted:
            self._keep()
        return result

    def cancel(self, _: Context) -> None:
        self.undo.close()
        for area in bpy.context.screen.areas if bpy.context.screen else ():
            area.tag_redraw()

    def _handle(self, context: Context, event: Event) -> set[str]:
        key, pressed = event.type, event.value == "PRESS"
        if key == "TIMER":
            self._follow_view(context)
            return {"PASS_THROUGH"}
        before, inside = self.pointer, self._is_inside(event)
        point = event.mouse_x - self.region.x, event.mouse_y - self.region.y
        self.pointer = point if inside or self.is_down else None
        if before or self.pointer:
            self.region.tag_redraw()
        if key == "ESC" and pressed:
            return {"CANCELLED"}
        if key in ("RET", "NUMPAD_ENTER") and pressed:
            return {"FINISHED"}
        if key == "LEFTMOUSE" and pressed and not inside:
            return {"FINISHED", "PASS_THROUGH"}
        if key == "LEFTMOUSE" and not (pressed and event.alt):  # Some keymaps orbit by Alt.
            self.is_down, before = pressed, point
            if pressed:
                self._look()
                self.canvas.begin()
        elif key in SIZE_KEYS and pressed:
            self.radius = min(max(self.radius * SIZE_KEYS[key], 2), 500)
        elif key == "Z" and pressed and (event.ctrl or event.oskey):
            self.canvas.undo()
            self.overlay = None
        elif not self.is_down and key.startswith((*NAVIGATION, "MOUSEMOVE", "LEFTMOUSE")):
            return {"PASS_THROUGH"}
        if self.is_down and key in ("LEFTMOUSE", "MOUSEMOVE"):
            self._stroke(before, point, erase=event.ctrl)
        return {"RUNNING_MODAL"}

    def _open_editor(self, context: Context, image: bpy.types.Image | None) -> None:
        """The largest viewport for the object, and otherwise the largest editor is borrowed."""
        area = self.area = max(
            context.screen.areas, key=lambda a: (a.type == "VIEW_3D", a.width * a.height)
        )
        if self.on == "tile":
            area = self.area = max(context.screen.areas, key=lambda a: a.width * a.height)
        self._change(area, "ui_type", EDITORS[self.on])
        if self.on == "tile":
            self._change(area.spaces.active, "image", image)
            self._change(area.spaces.active, "show_repeat", True)
        self.region = next(region for region in area.regions if region.type == "WINDOW")
        area.header_text_set(HINT)
        self.undo.callback(area.header_text_set, None)

    def _change(self, owner: Any, name: str, value: object) -> None:
        if (before := getattr(owner, name)) != value:
            self.undo.callback(setattr, owner, name, before)
            setattr(owner, name, value)

    def _is_inside(self, event: Event) -> bool:
        """The sidebar and the toolbar lie over the view."""
        under = [
            each
            for each in self.area.regions
            if 0 <= event.mouse_x - each.x < each.width
            and 0 <= event.mouse_y - each.y < each.height
        ]
        return under == [self.region]

    def _view(self) -> tuple[Any, ...]:
        size = self.region.width, self.region.height
        if self.on == "tile":
            return size, *(self.region.view2d.region_to_view(*at) for at in ((0, 0), size))
        return size, self.region.data.view_matrix.copy(), self.region.data.window_matrix.copy()

    def _follow_view(self, context: Context) -> None:
        """Once it has come to rest."""
        if self.last_view is None and self.on == "tile":
            with context.temp_override(area=self.area, region=self.region):
                bpy.ops.image.view_all(fit_view=True)
                bpy.ops.image.view_zoom(factor=0.75)  # To show some of the neighbouring tiles.
        view, self.last_view = self.last_view, self._view()
        if view == self.last_view:
            self._look()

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

    def _stroke(self, start: Point, end: Point, *, erase: bool) -> None:
        start, end = ((x * self.scale, y * self.scale) for x, y in (start, end))
        self.canvas.stroke(start, end, max(self.radius * self.scale, 1), float(not erase))
        self.overlay, self.is_painted = None, True

    def _draw(self) -> None:
        if bpy.context.region != self.region:
            return
        gpu.state.blend_set("ALPHA")
        if self.probed == self._view():
            self.overlay = self.overlay or self._overlay()
            draw_texture_2d(self.overlay, (0, 0), self.region.width, self.region.height)
        if self.pointer:
            draw_circle_2d(self.pointer, (1, 1, 1, 0.9), self.radius, segments=48)
        gpu.state.blend_set("NONE")

    def _overlay(self) -> gpu.types.GPUTexture:
        """A solid viewport does not show the maps, so there they are drawn under the paint."""
        mask = self.canvas.mask
        tile = np.empty((*mask.shape, 4), np.float32)
        if self.on == "object" and self.area.spaces.active.shading.type in ("SOLID", "WIREFRAME"):
            tile[..., :3], tile[..., 3] = pictures.marked(self.backdrop, mask), 1
        else:
            tile[..., :3], tile[..., 3] = pictures.MARKED[:3], mask * pictures.MARKED[3]
        values = self.canvas.shown(tile)
        values[..., 3] *= self.canvas.seen
        data = gpu.types.Buffer("FLOAT", values.size, values.ravel())
        return gpu.types.GPUTexture(values.shape[1::-1], format="RGBA16F", data=data)

    def _keep(self) -> None:
        """As a new image, so that undo takes the paint back and the artist's own is not changed."""
        layer, mask = self.target.resolve(), self.canvas.mask
        old = getattr(layer, self.mask)
        setattr(layer, self.mask, None)
        images.free([old] if old and not images.is_edited(old) else [])
        if mask.any():
            setattr(layer, self.mask, masks.pack("Mask", pixels.encode_png(mask)))


CLASSES = (Paint,)
