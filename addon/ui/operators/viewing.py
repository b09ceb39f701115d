"""What the tools share that take over an editor until they are ended."""

from contextlib import ExitStack
from typing import Any

import bpy
import gpu
from bpy.types import Context, Event

from matsmith.contract.errors import MatsmithError

from ...material import moments
from .base import Button

NAVIGATION = ("MIDDLEMOUSE", "WHEEL", "TRACKPAD", "MOUSEROTATE", "NDOF", "NUMPAD", "HOME")
SETTLE_SECONDS = 0.2


class ViewTool(Button):
    """Enter, or a click outside the view, keeps its work. Esc does not."""

    bl_options = {"UNDO", "INTERNAL"}
    hint = ""

    @classmethod
    def obstacle(cls, _: Context) -> str | None:
        if bpy.app.background:
            return "This needs a window"
        return f"This has to wait for {waiting}" if (waiting := moments.obstacle()) else None

    def invoke(self, context: Context, _: Event) -> set[str]:
        return {"RUNNING_MODAL"} if self.execute(context) == {"FINISHED"} else {"CANCELLED"}

    def open(self, context: Context, editor: str, **space: object) -> None:
        """The largest viewport serves if one is wanted. Otherwise the largest editor is lent."""
        self.undo, self.is_down, self.is_new = ExitStack(), False, True
        self.pointer: Any = None
        area = self.area = max(
            context.screen.areas, key=lambda a: (a.type == editor == "VIEW_3D", a.width * a.height)
        )
        self._change(area, "ui_type", editor)
        for name, value in space.items():
            self._change(area.spaces.active, name, value)
        self.region = next(region for region in area.regions if region.type == "WINDOW")
        area.header_text_set(f"{self.hint}  |  Enter: Done  |  Esc: Cancel")
        self.undo.callback(area.header_text_set, None)
        manager, kind = context.window_manager, type(area.spaces.active)
        handle = kind.draw_handler_add(self._draw, (), "WINDOW", "POST_PIXEL")
        self.undo.callback(kind.draw_handler_remove, handle, "WINDOW")
        timer = manager.event_timer_add(SETTLE_SECONDS, window=context.window)
        self.undo.callback(manager.event_timer_remove, timer)
        manager.modal_handler_add(self)

    def press(self) -> None:
        raise NotImplementedError

    def drag(self, start: tuple[int, int], event: Event) -> None:
        """To the `pointer`."""
        raise NotImplementedError

    def key(self, event: Event) -> None:
        """For any other that is pressed."""

    def tick(self) -> None:
        """Every `SETTLE_SECONDS`."""

    def draw_view(self) -> None:
        raise NotImplementedError

    def keep(self) -> None:
        raise NotImplementedError

    def modal(self: Any, context: Context, event: Event) -> set[str]:
        try:
            result: set[str] = self._handle(context, event)
        except MatsmithError as error:
            self.report({"ERROR"}, str(error))
            result = {"FINISHED"}
        except Exception:
            self.cancel(context)
            raise
        if result & {"FINISHED", "CANCELLED"}:
            self.cancel(context)
        if "FINISHED" in result:
            self.keep()
        return result

    def cancel(self, _: Context) -> None:
        self.undo.close()
        for area in bpy.context.screen.areas if bpy.context.screen else ():
            area.tag_redraw()

    def _handle(self, context: Context, event: Event) -> set[str]:
        key, pressed = event.type, event.value == "PRESS"
        if key == "TIMER":
            self._fit_image(context)
            self.tick()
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
                self.press()
        elif not self.is_down and key.startswith((*NAVIGATION, "MOUSEMOVE", "LEFTMOUSE")):
            return {"PASS_THROUGH"}
        elif pressed:
            self.key(event)
        if self.is_down and key in ("LEFTMOUSE", "MOUSEMOVE"):
            self.drag(before, event)
        return {"RUNNING_MODAL"}

    def _fit_image(self, context: Context) -> None:
        """With room round it. An editor has no size until it has been drawn."""
        if self.is_new and self.area.type == "IMAGE_EDITOR":
            with context.temp_override(area=self.area, region=self.region):
                bpy.ops.image.view_all(fit_view=True)
                bpy.ops.image.view_zoom(factor=0.8)
        self.is_new = False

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

    def _draw(self) -> None:
        if bpy.context.region == self.region:
            gpu.state.blend_set("ALPHA")
            self.draw_view()
            gpu.state.blend_set("NONE")
