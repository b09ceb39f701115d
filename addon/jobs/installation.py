"""The jobs that look after the installation and the models."""

import math
import platform
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy

from matsmith.contract import VERSION
from matsmith.contract.errors import InputError, MatsmithError
from matsmith.contract.messages import JobKind, Message
from matsmith.contract.models import Model, Origin

from .. import preferences
from ..runtime.home import Home
from . import launching
from .queue import Job, queue
from .timing import submit

OFFLINE = "online access is off. Allow it in Preferences > System"
UNASKED = "you have not asked for it. Press Generate in the panel, or pass it as `model`"
WARM_AGAIN_SECONDS = 30  # Or a broken worker would be started on each change.

_warmed = [-math.inf]


def needs_consent(model: str) -> bool:
    """A .blend can name any model, so one from the hub is fetched only after the artist agrees."""
    return Model.at(model).origin == Origin.HUB and model not in preferences.agreed_models()


def access(model: str) -> dict[str, Any]:
    """The part of a request that locates the model, and says why it may not be downloaded."""
    refusal = OFFLINE if not bpy.app.online_access else UNASKED if needs_consent(model) else None
    return {"location": model, "refusal": refusal}


def set_up(*, repair: bool = False) -> Job:
    if running := queue.job_for(None, JobKind.INSTALL):
        return running
    home = Home.current()
    home.check()
    if not (bpy.app.online_access or home.was_set_up()):
        raise InputError(f"Set-up has to download, and {OFFLINE}.")
    body = {"home": str(home.root), "online": bpy.app.online_access, "repair": repair}
    return submit(Job(Message(JobKind.INSTALL, body=body), launch=launching.installer))


def is_first_time() -> bool:
    """After an update of the add-on, the worker follows without the artist being asked again."""
    return launching.needs_set_up() and not Home.current().was_set_up()


def fetch(model: str, *, verify: bool = False) -> Job:
    return submit(Job(Message(JobKind.FETCH, body=access(model) | {"verify": verify})))


def warm(model: str) -> None:
    """Load the model while the artist is still choosing. It never sets up or downloads."""
    idle = not (queue.jobs or queue.client or bpy.app.background)
    rested = time.monotonic() > _warmed[0] + WARM_AGAIN_SECONDS
    if idle and rested and not (launching.needs_set_up() or needs_consent(model)):
        _warmed[0] = time.monotonic()
        submit(Job(Message(JobKind.WARM, body={"location": model, "refusal": UNASKED})))


def remove() -> Job:
    for job in list(queue.jobs.values()):
        queue.cancel(job)
    queue.diagnosis = None
    body = {"home": str(Home.current().root)}
    return submit(Job(Message(JobKind.REMOVE, body=body), launch=launching.installer))


def copy_diagnostics() -> Job | None:
    """What is known goes to the clipboard at once, and the worker's part when it answers."""
    home = Home.current()
    known = [
        f"Matsmith add-on {VERSION}, Blender {bpy.app.version_string}, {platform.platform()}",
        f"Worker: {'own command' if preferences.own_command() else home.proof() or 'not set up'}",
        f"Online access: {bpy.app.online_access}. Free space: {home.free_bytes() / 1e9:.0f} GB",
        *(f"Error: {notice.text}" for notice in queue.notices if notice.is_error),
        *(queue.log.read_text("utf-8", "replace").splitlines()[-40:] if queue.log.exists() else ()),
    ]

    def apply_result(reply: Message) -> str:
        text = "\n".join([*known, reply.body["text"]]).replace(str(Path.home()), "~")
        bpy.context.window_manager.clipboard = text
        return "The diagnostics are on the clipboard."

    apply_result(Message("result", body={"text": ""}))
    with suppress(MatsmithError):
        launching.worker()
        return submit(Job(Message(JobKind.DOCTOR), apply_result=apply_result))
    return None
