"""Shows a scene's export in the status bar, as it can be started with the panel closed.

A timer watches it. A modal operator would hold up Auto Save for as long as the export took.
"""

import bpy
from bpy.props import BoolProperty, StringProperty

from ..jobs.queue import Job, queue
from .widgets import progress_bar

WATCH_SECONDS = 0.5

_watched: list[Job] = []


class Report(bpy.types.Operator):
    """Say how an export ended"""

    bl_idname = "matsmith.report"
    bl_label = "Export Scene"
    bl_options = {"INTERNAL"}

    text: StringProperty(description="What to say")
    is_error: BoolProperty(description="Whether the export failed")

    def invoke(self, context: bpy.types.Context, _: bpy.types.Event) -> set[str]:
        """What is reported from here goes to the calling script, and not to the window."""
        self.timer = context.window_manager.event_timer_add(0.01, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, _: bpy.types.Event) -> set[str]:
        context.window_manager.event_timer_remove(self.timer)
        self.report({"ERROR" if self.is_error else "INFO"}, self.text)
        return {"FINISHED", "PASS_THROUGH"}


def watch(job: Job) -> None:
    _watched[:] = [job]
    if not bpy.app.timers.is_registered(_look):
        bpy.app.timers.register(_look, persistent=True)


def _look() -> float | None:
    window, (job,) = bpy.context.window_manager.windows[0], _watched
    with bpy.context.temp_override(window=window):
        if not any(window.modal_operators):  # This redraws the bar, and clears a tool's hints.
            window.workspace.status_text_set(None)
        if job.number in queue.jobs:
            return WATCH_SECONDS
        _watched.clear()
        text = job.error or job.remark or "The export was cancelled."
        bpy.ops.matsmith.report("INVOKE_DEFAULT", text=text, is_error=bool(job.error))
    return None


def _draw(bar: bpy.types.Header, _: bpy.types.Context) -> None:
    for job in (job for job in _watched if job.number in queue.jobs):
        row = bar.layout.row(align=True)
        row.ui_units_x = 16
        progress_bar(row, job)


def register() -> None:
    bpy.types.STATUSBAR_HT_header.prepend(_draw)


def unregister() -> None:
    bpy.types.STATUSBAR_HT_header.remove(_draw)
    if bpy.app.timers.is_registered(_look):
        bpy.app.timers.unregister(_look)
