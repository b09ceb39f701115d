"""Jobs on the variant that a material shows: baking it, exporting it, and its asset's preview."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import bpy

from matsmith.contract import limits
from matsmith.contract.errors import InputError
from matsmith.contract.files import check_free, write_files
from matsmith.contract.messages import Message
from matsmith.contract.names import safe_name
from matsmith.contract.recipe import check_number

from ..material import adjusting, assets, variants
from ..material.target import Target
from ..ui import choices
from . import upkeep
from .queue import Job, queue
from .timing import submit

PATIENCE_SECONDS = 60


def bake(material: bpy.types.Material, given: dict[str, Any], *, ask_if_slow: bool) -> Job:
    settings, target = material.matsmith, Target(material.session_uid)
    size = given.get("size", int(settings.bake_size))
    detail = round(given.get("detail", settings.detail), 4)
    external = given.get("external", settings.external)
    check_number("size", size, limits.MIN_SIDE, limits.MAX_SIDE)
    check_number("detail", detail, 0.0, 1.0)
    if external and not bpy.data.filepath:
        raise InputError("Save the .blend first, so that the maps can go beside it.")
    source = variants.active(material)
    key, made_by, draft = source.name, source.choices, variants.read(source.draft)
    model = choices.model_of(choices.of(settings) | given)

    def land(reply: Message) -> str | None:
        material = target.resolve()
        # Undo may have taken the draft away meanwhile, and a bake is too slow to lose.
        variant = variants.by_key(material, key) or variants.add(material, draft, made_by)
        maps = variants.Maps(reply.body["record"], reply.attachments)
        return variants.add_bake(variant, maps, external=external)

    body = {"record": draft.record, "size": size, "detail": detail} | upkeep.access(model)
    if ask_if_slow and model not in queue.rates:  # Once the rate is known, the panel has said so.
        body["patience"] = PATIENCE_SECONDS
    request = Message("bake", 0, body, draft.files)
    return submit(Job(request, target, land, "Bake Material", variant=key))


def long_bake_seconds(material: bpy.types.Material) -> float | None:
    """How long the bake that the panel shows will take, where that is known to be over a minute."""
    settings = material.matsmith
    try:
        rate = queue.rates.get(choices.model_of(choices.of(settings)))
        record = variants.parse(variants.active(material).draft.record)
    except InputError:
        return None  # The button gives the reason.
    if rate is None or not settings.detail:
        return None
    shape = min(record.width, record.height) / max(record.width, record.height)
    seconds = rate * int(settings.bake_size) ** 2 * shape / 1e6
    return seconds if seconds > PATIENCE_SECONDS else None


def export(material: bpy.types.Material, given: dict[str, Any]) -> Job:
    settings = material.matsmith
    preset, text = given.get("preset", settings.preset), given.get("folder", settings.folder)
    overwrite = given.get("overwrite", settings.overwrite)
    if not text.strip() or (text.startswith("//") and not bpy.data.filepath):
        raise InputError("Choose a folder to export to, or save the .blend first.")
    # Presets share file names, so each has a folder.
    folder = Path(bpy.path.abspath(text), f"{safe_name(material.name)}_{preset}")
    notes = f"{safe_name(material.name)}_{preset}.txt"
    check_free(folder, [notes], overwrite=overwrite)

    def land(reply: Message) -> str:
        write_files(folder, reply.attachments, overwrite=overwrite)
        lost = ", ".join(reply.body["left_behind"])
        return f"Exported to {folder.name}. " + (f"Not in the files: {lost}." if lost else "")

    more = {"preset": preset, "name": material.name, "left_behind": adjusting.left_behind(material)}
    return submit(Job(_request("export", material, more), Target(material.session_uid), land))


def mark_asset(material: bpy.types.Material) -> Job:
    target = Target(material.session_uid)

    def land(reply: Message) -> None:
        assets.mark(target.resolve(), reply.attachments["preview"])

    request = _request("preview", material, {})
    return submit(Job(request, target, land, "Mark as Asset"))


def _request(kind: str, material: bpy.types.Material, more: dict[str, Any]) -> Message:
    variant = variants.active(material)
    maps = variants.read(variant.draft if kind == "preview" else variants.shown(variant))
    adjustments = asdict(adjusting.adjustments_of(material))
    return Message(kind, 0, {"record": maps.record, "adjustments": adjustments} | more, maps.files)
