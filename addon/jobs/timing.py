"""When the queue runs, when a result may be applied, and when the worker gives its memory back."""

import time

import bpy

from matsmith.contract.progress import Progress

from ..material import moments, probing
from ..preferences import idle_seconds
from .queue import POLL_SECONDS, Job, JobState, Notice, queue

IDLE_POLL_SECONDS = 1.0


def submit(job: Job) -> Job:
    if bpy.app.timers.is_registered(poll):
        bpy.app.timers.unregister(poll)  # It may be asleep between checks of an idle worker.
    bpy.app.timers.register(poll, persistent=True)
    return queue.submit(job)


def poll() -> float | None:
    """One turn of the timer. Returns the seconds until the next, or None when all is done."""
    rendering = moments.is_rendering()
    changed = queue.step(start=not rendering)
    obstacle = moments.obstacle()
    for job in list(queue.jobs.values()):
        ended = job.state is JobState.ENDED
        if rendering and job.state is JobState.QUEUED:
            changed |= _say(job, "Waiting for the render")
        elif job.results and job.undo_step and obstacle:
            changed |= ended and _say(job, f"Ready: waiting for {obstacle}")
        elif job.results or ended:
            if queue.deliver(job) and job.undo_step:
                bpy.ops.ed.undo_push(message=job.undo_step)
            changed = True
            break  # One result a turn, so that the window is drawn between them.
    if changed:
        redraw()
    idle = queue.client and not queue.running
    if idle and (
        rendering or (not queue.jobs and time.monotonic() > queue.last_used + idle_seconds())
    ):
        queue.stop()
    if queue.client and queue.client.mid_frame:
        return 0.0
    if queue.jobs or queue.running:
        return POLL_SECONDS
    return IDLE_POLL_SECONDS if queue.client else None


def redraw() -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            if area.type in {"NODE_EDITOR", "PROPERTIES", "PREFERENCES"}:
                area.tag_redraw()
            elif area.type == "VIEW_3D":  # Only its sidebar, as the scene may be slow to draw.
                next(region for region in area.regions if region.type == "UI").tag_redraw()


def _say(job: Job, stage: str) -> bool:
    done = int(job.state is JobState.ENDED)
    new, job.progress = job.progress.stage != stage, Progress(stage, done, 1)
    return new


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _make_room(scene: bpy.types.Scene, *_: object) -> None:
    """Called on the render's thread, so it only ends the process. The timer tidies up."""
    if (client := queue.client) and not queue.running and probing.MARK not in scene:
        client.dismiss()


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _forget_file(*_: object) -> None:
    """Set-up goes on, as it belongs to no file."""
    queue.notices = [notice for notice in queue.notices if not notice.target]
    for job in [job for job in queue.jobs.values() if job.target]:
        if job.results and job.undo_step:
            text = (
                "The last file was closed while a finished result waited. It is not in that file."
            )
            queue.notices.append(Notice(None, text, is_error=False))
        queue.cancel(job)


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _apply_before_save(*_: object) -> None:
    """What waits for Object Mode would be missing from the file. Only a render is not disturbed."""
    queue.step(start=False)
    for job in [job for job in queue.jobs.values() if job.results and job.undo_step]:
        if moments.is_rendering():
            text = "The file was saved without this result. Save it again after the render."
            queue.notices.append(Notice(job.target, text, is_error=False))
            continue
        while job.number in queue.jobs and job.results:
            queue.deliver(job)


HANDLERS = {"load_pre": _forget_file, "render_init": _make_room, "save_pre": _apply_before_save}


def stop() -> None:
    if bpy.app.timers.is_registered(poll):
        bpy.app.timers.unregister(poll)
    queue.jobs.clear()
    queue.notices.clear()
    queue.stop()
