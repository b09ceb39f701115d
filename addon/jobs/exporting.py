"""The jobs that hand on what a material shows: as files, and as an asset."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import bpy

from matsmith.contract.errors import InputError
from matsmith.contract.files import check_free, write_files
from matsmith.contract.messages import JobKind, Message
from matsmith.contract.names import distinct_name
from matsmith.contract.request import pack

from ..material import adjusting, assets, shown
from ..material.target import Target
from ..material.tree import Layer
from .queue import Job
from .timing import submit


def leads_nowhere(path: str) -> bool:
    """It is empty, or beside a .blend that has not been saved."""
    return not path.strip() or (path.startswith("//") and not bpy.data.filepath)


def export(layer: Layer, preset: str, folder: str, *, overwrite: bool) -> Job:
    if leads_nowhere(folder):
        raise InputError("Choose a folder to export to, or save the .blend first.")
    material = layer.id_data
    others = (other.name_full for other in bpy.data.materials if other != material)
    name = distinct_name(material.name_full, others) + f"_{layer.name}".replace(" ", "") * bool(
        layer.name
    )
    own = Path(bpy.path.abspath(folder), f"{name}_{preset}")  # Presets share file names.
    check_free(own, [f"{name}_{preset}.txt"], overwrite=overwrite)

    def apply_result(reply: Message) -> str:
        write_files(own, reply.attachments, overwrite=overwrite)
        lost = ", ".join(reply.body["left_behind"])
        return f"Exported to {own.name}. " + (f"Not in the files: {lost}." if lost else "")

    more = {"preset": preset, "name": name, "left_behind": adjusting.left_behind(layer)}
    message = _message(JobKind.EXPORT, layer, shown.maps_of(layer), more)
    return submit(Job(message, Target.of(layer), apply_result))


def mark_asset(material: bpy.types.Material) -> Job:
    target = Target(material.session_uid)

    def apply_result(reply: Message) -> None:
        assets.mark(target.resolve().id_data, reply.attachments["preview"])

    message = _message(JobKind.PREVIEW, material.matsmith, shown.source_of(material.matsmith), {})
    return submit(Job(message, target, apply_result, "Mark as Asset"))


def _message(kind: JobKind, layer: Layer, maps: shown.Shown, more: dict[str, Any]) -> Message:
    adjusting.refit(layer)
    adjustments = asdict(adjusting.adjustments_of(layer))
    return pack(kind, {"maps": maps.read()}, adjustments=adjustments, **more)
