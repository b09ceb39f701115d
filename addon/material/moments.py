"""Whether the file may be changed now, from a timer."""

import bpy


def is_rendering() -> bool:
    return bool(bpy.app.is_job_running("RENDER") or bpy.app.is_job_running("OBJECT_BAKE"))


def obstacle() -> str | None:
    """What makes a change unsafe, or impossible to undo."""
    if is_rendering():
        return "the render"
    if bpy.context.mode != "OBJECT":
        return "Object Mode"
    running = (op for window in bpy.context.window_manager.windows for op in window.modal_operators)
    if any("UNDO" in operator.bl_options for operator in running if operator):
        return "the running tool"
    return None
