"""The job that exports a selection. A second Blender does it, so the artist's file is only read."""

import json
import shutil
import sys
import tempfile
import weakref
from dataclasses import asdict
from pathlib import Path

import bpy
import numpy as np

from matsmith.contract.errors import InputError
from matsmith.contract.files import check_free, write_files
from matsmith.contract.limits import check_number
from matsmith.contract.messages import JobKind, Message

from ..material import pixels
from ..scene.order import MAX_DENSITY, ORDER, SNAPSHOT, Format, Order, boot
from .client import Launch
from .exporting import leads_nowhere
from .queue import Job, queue
from .timing import submit

PYTHON = (sys.executable, "-X", "utf8")


def running() -> Job | None:
    return queue.job_for(None, JobKind.EXPORT)


def export(objects: list[bpy.types.Object], filepath: str, density: int, *, overwrite: bool) -> Job:
    file = _destination(filepath)
    check_number("density", density, 0, MAX_DENSITY)
    check_free(file.parent, [file.name], overwrite=overwrite)
    # Files beside it are replaced only as parts of an earlier export.
    overwrite = overwrite and file.exists()
    painted = [
        image for image in bpy.data.images if image.is_dirty and image.type != "RENDER_RESULT"
    ]
    binary = bpy.app.binary_path  # The bpy module has none.
    order = Order(
        tempfile.mkdtemp(prefix="matsmith-", dir=bpy.app.tempdir),
        file.name,
        density,
        bpy.context.scene.name_full,
        bpy.context.view_layer.name,
        [obj.name_full for obj in objects],
        [image.name_full for image in painted],
        [binary, "--background", "--factory-startup", "--python-expr"]
        if binary
        else [*PYTHON, "-c"],
    )

    def apply_result(reply: Message) -> str:
        write_files(file.parent, reply.attachments, overwrite=overwrite)
        return " ".join([f"Exported {file.name}.", *reply.body["remarks"]])

    message = Message(JobKind.EXPORT, attachments={ORDER: json.dumps(asdict(order)).encode()})
    launch = Launch((*PYTHON, "-I", "-c", boot("supervising")))
    job = Job(message, None, apply_result, launch=lambda: launch)
    weakref.finalize(job, shutil.rmtree, order.folder, ignore_errors=True)  # It may never start.
    _snapshot(order, painted)
    return submit(job)


def _destination(filepath: str) -> Path:
    if leads_nowhere(filepath):
        raise InputError("Give the full path of the file to export, or save the .blend first.")
    file = Path(bpy.path.abspath(filepath)).expanduser().absolute()
    if file.suffix.lower() not in tuple(Format):
        raise InputError(f"{file.name} must end in one of {', '.join(Format)}.")
    if file.is_dir():
        raise InputError(f"{file} is a folder.")
    if Format(file.suffix.lower()).is_usd and not bpy.app.build_options.usd:
        raise InputError("This Blender was built without USD. Choose glTF or FBX.")
    return file


def _snapshot(order: Order, painted: list[bpy.types.Image]) -> None:
    """Unlike saving, this runs no handler and packs nothing, so paint goes beside it."""
    for obj in bpy.context.objects_in_mode if bpy.context.mode.startswith("EDIT") else ():
        obj.update_from_editmode()
    bpy.context.view_layer.update()
    try:
        snapshot = str(order.path(SNAPSHOT))
        bpy.data.libraries.write(snapshot, {bpy.context.scene}, path_remap="ABSOLUTE")
        for number, image in enumerate(painted):
            np.save(order.path(f"{number}.npy"), pixels.raw(image))
    except OSError as error:
        raise InputError(f"The scene cannot be copied to {bpy.app.tempdir}: {error}") from error
