"""Jobs from the moment they are asked for until their results are in the file."""

import itertools
import os
import time
import traceback
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

import bpy

from matsmith.contract.diagnosis import Diagnosis
from matsmith.contract.errors import MatsmithError
from matsmith.contract.messages import JobKind, Message
from matsmith.contract.progress import Progress

from ..material.target import Target
from . import launching
from .client import Client, Launch

POLL_SECONDS = 0.01
# A worker that has not let go of a cancelled job by then is stopped, and the next job starts anew.
CANCEL_SECONDS = 1.5
# The panel starts these by itself. They keep no button waiting, and clear no notice.
UNASKED = {JobKind.WARM, JobKind.CROP}
ENDINGS = ("done", "error", "cancelled")

_numbers = itertools.count(1)


class JobState(Enum):
    QUEUED = auto()
    RUNNING = auto()
    ENDED = auto()
    """The worker has let go of it. Its results may still be waiting to be applied."""


@dataclass(eq=False)
class Job:
    message: Message
    target: Target | None = None
    apply_result: Callable[[Message], str | None] = lambda _: None
    """Puts one result where it belongs. It may return a remark for the panel."""
    undo_step: str | None = None
    """Its name, where a result changes the file."""
    launch: Callable[[], Launch] = launching.worker
    variant: str = ""
    estimate_key: object = None
    number: int = field(default_factory=lambda: next(_numbers))
    progress: Progress = field(default_factory=lambda: Progress("Waiting"))
    results: deque[Message] = field(default_factory=deque)
    preview: str = ""
    state: JobState = JobState.QUEUED
    error: str = ""
    remark: str = ""
    warnings: list[str] = field(default_factory=list)
    """What the model has said of the request, such as a word that it does not know."""

    @property
    def kind(self) -> str:
        return self.message.kind


@dataclass(frozen=True)
class Notice:
    target: Target | None
    text: str
    is_error: bool


class Queue:
    """Holds no reference to a datablock, as undo would invalidate it.

    The worker is given one job at a time, so losing it loses only that one.
    """

    def __init__(self) -> None:
        self.jobs: dict[int, Job] = {}
        self.notices: list[Notice] = []
        self.estimates: dict[object, float] = {}
        """The seconds that this worker takes for a bake, by the job's `estimate_key`."""
        self.diagnosis: Diagnosis | None = None
        self.client: Client | None = None
        self.running: Job | None = None
        self.last_used = time.monotonic()
        self._cancelled_at: float | None = None

    @property
    def log(self) -> Path:
        return Path(bpy.app.tempdir, f"matsmith-{os.getpid()}.log")

    def submit(self, job: Job) -> Job:
        self.jobs[job.number] = job
        if job.kind not in UNASKED:
            self.notices = [each for each in self.notices if not _same(each.target, job.target)]
        return job

    def job_for(self, target: Target | None, *kinds: JobKind) -> Job | None:
        mine = (job for job in self.jobs.values() if _same(job.target, target))
        wanted = kinds or set(JobKind) - UNASKED
        return next((job for job in mine if job.kind in wanted), None)

    def notice_for(self, target: Target | None) -> Notice | None:
        return next((each for each in reversed(self.notices) if _same(each.target, target)), None)

    def cancel(self, job: Job) -> None:
        """The job is forgotten at once, and whatever the worker still sends for it is dropped."""
        if self.jobs.pop(job.number, None) and job is self.running and self.client:
            self.client.send(Message("cancel", job.number))
            self._cancelled_at = time.monotonic()
            self.step(start=False)

    def wait(self, job: Job) -> None:
        """The results make one step of undo."""
        applied = False
        try:
            while job.number in self.jobs:
                self.step()
                applied |= self.deliver(job)
                time.sleep(0 if self.client and self.client.mid_frame else POLL_SECONDS / 10)
        finally:
            self.cancel(job)
        if applied and job.undo_step:
            bpy.ops.ed.undo_push(message=job.undo_step)
        if job.error:
            raise MatsmithError(job.error)

    def step(self, *, start: bool = True) -> bool:
        """Take in what the worker has sent, and give it the next job. Returns whether any did."""
        try:
            messages = self.client.poll() if self.client else []
        except MatsmithError as error:
            if self.running:
                self._end(self.running, str(error))
            self.stop()
            return True
        for message in messages:
            if self.running and message.job == self.running.number:
                self._take(self.running, message)
        if self._cancelled_at and time.monotonic() > self._cancelled_at + CANCEL_SECONDS:
            self.stop()
        waiting = next((job for job in self.jobs.values() if job.state is JobState.QUEUED), None)
        if start and waiting and not self.running:
            self._start(waiting)
            return True
        return bool(messages)

    def deliver(self, job: Job) -> bool:
        """Apply the job's next result, if it has one. Returns whether it did."""
        applied = False
        if job.results:
            try:
                if remark := job.apply_result(job.results.popleft()):
                    job.remark = remark
                    self.notices.append(Notice(job.target, remark, is_error=False))
                applied = True
            except Exception as error:  # Raised from the timer, it would stop every other job too.
                if not isinstance(error, MatsmithError):
                    traceback.print_exc()
                self._fail(job, str(error) or repr(error))
                self.cancel(job)
        if job.state is JobState.ENDED and not job.results:
            self.jobs.pop(job.number, None)
        return applied

    def stop(self) -> None:
        if self.client:
            self.client.close()
        self.client = self.running = self._cancelled_at = None

    def _start(self, job: Job) -> None:
        try:
            launch = job.launch()
            if self.client and (self.client.launch != launch or self.client.has_gone):
                if self.client.launch != launch:
                    self.estimates.clear()
                self.stop()
            self.client = self.client or Client(launch, self.log)
        except MatsmithError as error:
            self._end(job, str(error))
            return
        self.running, job.state = job, JobState.RUNNING
        self.client.send(replace(job.message, job=job.number))

    def _take(self, job: Job, message: Message) -> None:
        match message.kind:
            case "progress":
                job.progress = Progress(**message.body)
                job.preview = job.progress.preview or job.preview
                if (text := job.progress.notice) and text not in job.warnings:
                    job.warnings.append(text)
                    self.notices.append(Notice(job.target, " ".join(job.warnings), is_error=False))
            case "result":
                job.preview = ""
                job.results.append(message)
            case "estimate":
                self.estimates[job.estimate_key] = message.body["seconds"]
            case "device":
                self.diagnosis = Diagnosis(**message.body)
            case kind if kind in ENDINGS:
                self.running = self._cancelled_at = None
                self._end(job, message.body.get("message"))

    def _end(self, job: Job, error: str | None) -> None:
        """Results that have already come are still delivered."""
        job.state, self.last_used = JobState.ENDED, time.monotonic()
        if not error or job.number not in self.jobs:
            return
        self._fail(job, error)
        if job.kind == JobKind.INSTALL:  # What waited for it has no worker to go to.
            for other in [other for other in self.jobs.values() if other.state is JobState.QUEUED]:
                other.state, other.error = JobState.ENDED, error

    def _fail(self, job: Job, message: str) -> None:
        job.error = message
        if job.kind != JobKind.WARM:  # Nobody asked for that.
            gone = job.target and job.target.material and not job.target.find()
            self.notices.append(Notice(None if gone else job.target, message, is_error=True))


def _same(first: Target | None, second: Target | None) -> bool:
    return first.covers(second) if first and second else first is second


queue = Queue()
