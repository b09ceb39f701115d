"""Pieces that several panels and dialogs draw."""

import textwrap

import bpy
from bpy.types import UILayout

from matsmith.contract.diagnosis import Diagnosis
from matsmith.contract.messages import JobKind
from matsmith.contract.models import DEFAULT_MODEL, PUBLISHED_DRAFT_BYTES, PUBLISHED_LICENCE, hub_id

from .. import preferences
from ..jobs import installation, launching
from ..jobs.queue import Job, queue
from ..material.target import Target
from ..runtime import builds
from ..runtime.home import Home

PIXELS_PER_CHARACTER = 6.2
DIALOG_CHARACTERS = 70


def width_of(context: bpy.types.Context) -> float:
    return float(context.region.width / context.preferences.system.ui_scale)


def room(context: bpy.types.Context) -> float:
    """The width inside a panel. A sidebar's tabs take some."""
    return width_of(context) - (45 if context.region.type == "UI" else 36)


def paragraph(layout: UILayout, context: bpy.types.Context | None, text: str, icon: str) -> None:
    """Without a context, it is as wide as a dialog."""
    length = int((width_of(context) - 80) / PIXELS_PER_CHARACTER) if context else DIALOG_CHARACTERS
    column = layout.column(align=True)
    column.scale_y = 0.85
    for number, line in enumerate(textwrap.wrap(text, max(length, 12))):
        column.label(text=line, icon="BLANK1" if number else icon, translate=False)


def progress_bar(row: UILayout, job: Job) -> None:
    row.progress(factor=job.progress.fraction, text=job.progress.text)
    row.operator("matsmith.cancel", text="", icon="X").job = job.number


def job_button(
    layout: UILayout, target: Target, kind: JobKind, icon: str, **label: str
) -> UILayout | None:
    """While its job runs, the button becomes the progress bar. Otherwise returns its row."""
    row = layout.row(align=True)
    row.scale_y = 1.5
    if job := queue.job_for(target, kind):
        progress_bar(row, job)
        return None
    # Blender puts a bar that is under the pointer in the place of the next label, unless of this.
    row.separator(factor=0)
    row.operator(f"matsmith.{kind}", icon=icon, **label)
    return row


def draw_notice(layout: UILayout, context: bpy.types.Context, target: Target | None) -> None:
    if notice := queue.notice_for(target):
        box = layout.box()
        paragraph(box, context, notice.text, "ERROR" if notice.is_error else "INFO")
        if notice.is_error:
            box.operator("matsmith.copy_diagnostics", icon="COPYDOWN")


def diagnosis() -> Diagnosis | None:
    """What set-up found, unless the worker has since found otherwise."""
    proof = None if preferences.own_command() else Home.current().proof()
    found = Diagnosis(**proof) if proof else None
    if queue.diagnosis and not (found and found.device == queue.diagnosis.device):
        found = queue.diagnosis
    return found


def draw_set_up(layout: UILayout, context: bpy.types.Context, *, always: bool = False) -> None:
    """Set-up and its progress. Unless `always`, nothing where all is well."""
    if job := queue.job_for(None, JobKind.INSTALL, JobKind.FETCH, JobKind.REMOVE, JobKind.DOCTOR):
        progress_bar(layout.row(align=True), job)
    elif launching.needs_set_up():
        layout.operator("matsmith.set_up", icon="IMPORT")
    elif always and (found := diagnosis()):
        paragraph(layout, context, found.text, "INFO")
    draw_notice(layout, context, None)


def draw_terms(layout: UILayout, models: list[str]) -> None:
    """What a click is about to download, how large it is, where it goes and under what licence."""
    home, disk = Home.current(), 0
    if installation.is_first_time():
        build = builds.guess()
        disk += build.disk
        text = f"The generator (Python and PyTorch): about {build.download / 1e9:.1f} GB."
        paragraph(layout, None, text, "IMPORT")
    for model in models:
        address = hub_id(model)
        assert address
        if model == DEFAULT_MODEL:
            disk += PUBLISHED_DRAFT_BYTES
            text = (
                f"StableMaterials: {PUBLISHED_DRAFT_BYTES / 1e9:.1f} GB, and later 1.2 GB for "
                f"photos and 3.4 GB for Full quality. Its {PUBLISHED_LICENCE} licence restricts "
                "some uses."
            )
        else:
            text = f"The model {model}, from Hugging Face. Its page gives its size and licence."
        paragraph(layout, None, text, "IMPORT")
        page = layout.operator("wm.url_open", text="Read the Licence", icon="URL")
        page.url = f"https://huggingface.co/{address[0]}"
    if not preferences.own_command():
        layout.prop(preferences.current(), "folder")
        free = home.free_bytes()
        text = f"It needs about {disk / 1e9:.0f} GB, and that disk has {free / 1e9:.0f} GB free."
        paragraph(layout, None, text, "DISK_DRIVE" if free > disk else "ERROR")
    if not bpy.app.online_access:
        paragraph(layout, None, "Online access is off, so nothing can be downloaded.", "ERROR")
        layout.prop(bpy.context.preferences.system, "use_online_access")
