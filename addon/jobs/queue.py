"""Jobs from the moment they are asked for until their result is on the slot."""

import itertools
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bpy

from matsmith.contract.errors import MatsmithError
from matsmith.contract.messages import Message
from matsmith.contract.progress import Progress
from matsmith.contract.record import Record

from ..material.target import Target
from ..ui.preferences import worker_command
from .client import Client

POLL_SECONDS = 0.02

_numbers = itertools.count(1)


@dataclass(eq=False)
class Job:
    kind: str
    target: Target
    model: str
    land: Callable[[Record, dict[str, bytes]], str | None]
    """Puts the result into the file. It may return a warning."""
    number: int = field(default_factory=lambda: next(_numbers))
    progress: Progress = field(default_factory=lambda: Progress("Waiting"))
    result: Message | None = None
    error: str = ""


class Queue:
    """Holds no reference to a datablock, as undo would invalidate it."""

    def __init__(self) -> None:
        self.jobs: dict[int, Job] = {}
        self.errors: dict[Target, str] = {}
        """Why each target's last job failed."""
        self.rates: dict[str, float] = {}
        """Seconds that this worker takes to bake a megapixel, by model."""
        self.client: Client | None = None

    def submit(self, job: Job, body: dict[str, Any], maps: dict[str, bytes] | None = None) -> Job:
        command = worker_command()
        if self.client and not self.jobs:
            stale = self.client.command != command or self.client.process.poll() is not None
            if stale:
                self.stop()
        if self.client is None:
            self.client = Client(command, Path(bpy.app.tempdir, f"matsmith-{os.getpid()}.log"))
        body = body | {"model": job.model, "online": bpy.app.online_access}
        self.client.send(Message(job.kind, job.number, body, maps or {}))
        self.jobs[job.number] = job
        self.errors.pop(job.target, None)
        if not bpy.app.timers.is_registered(poll):
            bpy.app.timers.register(poll, persistent=True)
        return job

    def job_for(self, target: Target) -> Job | None:
        return next((job for job in self.jobs.values() if job.target == target), None)

    def cancel(self, job: Job) -> None:
        """The job is forgotten at once, and whatever the worker still sends for it is dropped."""
        if self.jobs.pop(job.number, None) and self.client:
            self.client.send(Message("cancel", job.number))
            self.step()

    def wait(self, job: Job) -> None:
        try:
            while job.number in self.jobs:
                self.step()
                self.deliver(job)
                time.sleep(0 if self.client and self.client.mid_frame else POLL_SECONDS / 4)
        finally:
            self.cancel(job)
        if job.error:
            raise MatsmithError(job.error)

    def step(self) -> bool:
        """Take in what the worker has sent. Returns whether there was anything."""
        try:
            messages = self.client.poll() if self.client else []
        except MatsmithError as error:
            for unfinished in [job for job in self.jobs.values() if job.result is None]:
                self._fail(unfinished, str(error))
            self.stop()
            return True
        for message in messages:
            if job := self.jobs.get(message.job):
                match message.kind:
                    case "progress":
                        job.progress = Progress(**message.body)
                    case "material":
                        job.result = message
                    case "estimate":
                        self.rates[job.model] = message.body["seconds_per_megapixel"]
                    case "done" if job.result is None:  # A long bake waits for a second click.
                        del self.jobs[job.number]
                    case "error":
                        self._fail(job, message.body["message"])
        return bool(messages)

    def deliver(self, job: Job) -> None:
        """Put the job's result on its slot, if it has one yet."""
        if job.result is None:
            return
        del self.jobs[job.number]
        try:
            warning = job.land(Record.from_json(job.result.body["record"]), job.result.attachments)
        except MatsmithError as error:
            self._fail(job, str(error))
            return
        if warning:
            self.errors[job.target] = warning
        bpy.ops.ed.undo_push(message=f"{job.kind.title()} Material")

    def stop(self) -> None:
        if self.client:
            self.client.close()
        self.client = None
        self.rates.clear()

    def _fail(self, job: Job, message: str) -> None:
        self.jobs.pop(job.number, None)
        job.error = self.errors[job.target] = message


queue = Queue()


def poll() -> float | None:
    """One turn of the timer. Returns the seconds until the next, or None when all is done."""
    changed = queue.step()
    for job in [job for job in queue.jobs.values() if job.result]:
        if obstacle := _obstacle():
            changed |= job.progress.stage != obstacle
            job.progress = Progress(obstacle, 1, 1)
        else:
            queue.deliver(job)
            changed = True
    if changed:
        for window in bpy.context.window_manager.windows:
            for area in window.screen.areas:
                if area.type in {"NODE_EDITOR", "PROPERTIES"}:
                    area.tag_redraw()
    if queue.client and queue.client.mid_frame:
        return 0.0
    return POLL_SECONDS if queue.jobs else None


def _obstacle() -> str | None:
    """Why a change to the file now would not be safe, or could not be undone."""
    if bpy.app.is_job_running("RENDER") or bpy.app.is_job_running("OBJECT_BAKE"):
        return "Ready: waiting for the render"
    if bpy.context.mode != "OBJECT":
        return "Ready: waiting for Object Mode"
    running = (op for window in bpy.context.window_manager.windows for op in window.modal_operators)
    if any("UNDO" in operator.bl_options for operator in running if operator):
        return "Ready: waiting for the running tool"
    return None


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _forget_file(*_: object) -> None:
    for job in list(queue.jobs.values()):
        queue.cancel(job)
    queue.errors.clear()


def register() -> None:
    bpy.app.handlers.load_pre.append(_forget_file)


def unregister() -> None:
    bpy.app.handlers.load_pre.remove(_forget_file)
    if bpy.app.timers.is_registered(poll):
        bpy.app.timers.unregister(poll)
    _forget_file()
    queue.stop()
