"""Runs inside a windowed Blender, and evaluates what `desktop.py` leaves in a folder."""

import json
import sys
import traceback
from inspect import isgenerator
from pathlib import Path

import bpy
from bpy_extras.view3d_utils import location_3d_to_region_2d

FOLDER = Path(sys.argv[sys.argv.index("--") + 1])
TURN = 0.02  # Seconds in which Blender handles its events, and draws.
ROW = 18  # Pixels. No button is lower.

addon = sys.modules["bl_ext.user_default.matsmith"]
window = bpy.context.window_manager.windows[0]
editor = max(window.screen.areas, key=lambda area: area.width * area.height)


def region(kind="UI"):
    return next(each for each in editor.regions if each.type == kind)


def settings():
    return addon.ui.choices.settings_of(bpy.context)


def choose(**values):
    addon.ui.choices.assign(settings(), values)


def texture():
    return bpy.context.object.active_material.node_tree.nodes["Matsmith basecolor"].image


def shown():
    return texture().name


def colours(image=None):
    """A grid of 32 x 32."""
    values = addon.material.pixels.raw(image or texture())
    return values[:: len(values) // 32, :: len(values) // 32, :3].tolist()


def recipe():
    return json.loads(settings().variants[settings().active].draft.record)["recipe"]


def show(kind, panels=()):
    """The tab in an editor's sidebar, with the sub-panels of these labels open."""
    for panel in reversed(addon.ui.panels.CLASSES):
        bpy.utils.unregister_class(panel)
    for panel in addon.ui.panels.CLASSES:
        # A region remembers by its name whether a panel is open, and no call opens one.
        panel.bl_idname = f"{getattr(panel, 'bl_idname', panel.__name__)}x"
        if hasattr(panel, "bl_parent_id"):
            panel.bl_parent_id += "x"
            panel.bl_options = set() if panel.bl_label in panels else {"DEFAULT_CLOSED"}
        bpy.utils.register_class(panel)
    editor.ui_type = kind
    yield TURN
    editor.spaces.active.show_region_ui = True
    while region().active_panel_category == "UNSUPPORTED":
        editor.tag_redraw()
        yield TURN
    region().active_panel_category = "Matsmith"
    editor.tag_redraw()
    yield TURN


def hovered():
    """The sidebar's button under the pointer: its property's path, or its operator's call."""
    with bpy.context.temp_override(window=window, area=editor, region=region()):
        if found := bpy.context.property:
            return found[1]
        if bpy.ops.ui.copy_python_command_button.poll():
            bpy.ops.ui.copy_python_command_button()
            return bpy.context.window_manager.clipboard
    return ""


def find(text, across, below):
    """Moves the pointer down the sidebar to the first such button, and returns where that is."""
    sidebar, seen = region(), []
    x = sidebar.x + int(sidebar.width * across)
    for y in range(min(sidebar.y + sidebar.height - 40, below), sidebar.y, -ROW):
        window.cursor_warp(x, y)
        yield TURN
        yield TURN
        seen.append(hovered())
        if text in seen[-1]:
            return x, y
    raise LookupError(f"No {text} among {list(dict.fromkeys(seen))}")


def in_viewport(point):
    view = region("WINDOW")
    x, y = location_3d_to_region_2d(view, view.data, point)
    return round(view.x + x), round(view.y + y)


def in_image(across, up):
    view = region("WINDOW")
    x, y = view.view2d.view_to_region(across, up)
    return view.x + x, view.y + y


def serve():
    while True:
        yield TURN
        if not (question := FOLDER / "question").exists():
            continue
        code = question.read_text()
        question.unlink()
        try:
            value = eval(code)
            answer = json.dumps({"value": (yield from value) if isgenerator(value) else value})
        except Exception:
            answer = json.dumps({"error": traceback.format_exc()})
        (FOLDER / "part").write_text(answer)
        (FOLDER / "part").replace(FOLDER / "answer")


bpy.context.preferences.view.show_splash = False
bpy.context.preferences.view.show_tooltips = False
bpy.context.window_manager.matsmith.size = "small"
bpy.context.preferences.view.smooth_view = 0
bpy.context.preferences.system.viewport_aa = "OFF"
editor.spaces.active.region_3d.view_distance = 5
editor.spaces.active.overlay.show_overlays = False
# Software OpenGL takes minutes to compile EEVEE's shaders for the material's icon.
bpy.context.scene.render.engine = "CYCLES"
bpy.app.timers.register(serve().__next__, first_interval=0.5, persistent=True)
