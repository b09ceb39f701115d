"""The jobs that make a variant of maps from elsewhere. They need no model."""

from collections.abc import Callable
from pathlib import Path

import bpy

from matsmith.contract.errors import InputError
from matsmith.contract.messages import JobKind, Message
from matsmith.contract.request import maps_in
from matsmith.contract.set_files import gather_set

from ..material import adopting, sets, sources, variants
from ..material.target import Target
from ..material.tree import Layer
from .queue import Job
from .timing import submit


def import_set(target: Target, path: str) -> Job:
    """From a zip, a folder or any one of its maps."""
    if not path.strip():
        raise InputError("Choose a set: a zip, a folder or any one of its maps.")
    file = Path(bpy.path.abspath(path)).expanduser()
    message = Message(JobKind.READ, attachments=gather_set(file))
    return submit(Job(message, target, _arrival(target, file.stem), "Import Set"))


def adopt(obj: bpy.types.Object) -> Job:
    material, adoption = obj.active_material, adopting.read(obj)
    target = Target.of(material.matsmith)
    body = {"by_role": True, "report": adoption.report}
    arrival = _arrival(target, material.name, lambda layer: adopting.apply(layer, adoption))
    message = Message(JobKind.READ, body=body, attachments=adoption.files)
    return submit(Job(message, target, arrival, "Use This Material's Maps"))


def _arrival(
    target: Target, name: str, after_pick: Callable[[Layer], None] = lambda _: None
) -> Callable[[Message], str]:
    """`name` is for a set whose files have none."""
    picked = sources.pick_of(target.find())

    def apply_result(reply: Message) -> str:
        title, report = reply.body["name"] or name, reply.body["report"]
        layer = target.resolve(title)
        is_unchanged = sources.pick_of(layer) in (None, picked)
        variant = variants.add(layer, maps_in(reply), title=title)
        variant.report, variant.starred = "\n".join(report), True  # No seed would bring it back.
        if is_unchanged:
            variants.pick(layer, variant)
            after_pick(layer)
        record = sets.record_of(variant.draft)
        return f"{title}, {record.width} x {record.height}. {'. '.join(report)}."

    return apply_result
