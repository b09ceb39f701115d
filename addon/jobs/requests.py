"""The jobs that an artist can ask for, and what is done with each one's result."""

import json
from dataclasses import asdict
from typing import Any

import bpy

from matsmith.contract import limits
from matsmith.contract.errors import InputError
from matsmith.contract.recipe import Recipe, check_number
from matsmith.contract.record import Record

from ..material import images, sets
from ..material.target import Target
from ..ui import properties
from .queue import Job, queue

PATIENCE_SECONDS = 60


def generate(context: bpy.types.Context, given: dict[str, Any]) -> Job:
    """Queue a draft for the active slot, from the panel's settings and those given over them."""
    settings = properties.settings_of(context)
    shown = properties.choices_of(settings)
    choices = shown | given
    if "seed" not in given and settings.made_with == json.dumps(choices):
        choices["seed"] = properties.recipe_of(choices).variants(2)[1].seed
    if given.get("negative"):  # The panel hides it below full quality, but a script should hear.
        Recipe(choices["prompt"], quality=choices["quality"], negative=given["negative"])
    target = Target.active(context.object)

    def land(record: Record, maps: dict[str, bytes]) -> None:
        material = sets.attach_draft(target, record, maps)
        for name, value in choices.items():
            # A prompt that the artist has begun to type meanwhile is not taken from them.
            if target.material is None or getattr(material.matsmith, name) == shown[name]:
                setattr(material.matsmith, name, value)
        material.matsmith.made_with = json.dumps(choices)

    job = Job("generate", target, properties.model_of(choices), land)
    return queue.submit(job, {"recipe": asdict(properties.recipe_of(choices))})


def bake(context: bpy.types.Context, given: dict[str, Any], *, ask_if_slow: bool) -> Job:
    """Queue a bake of the active material's draft."""
    settings, target = properties.settings_of(context), Target.active(context.object)
    size = given.get("size", int(settings.bake_size))
    detail = round(given.get("detail", settings.detail), 4)
    external = given.get("external", settings.external)
    check_number("size", size, limits.MIN_SIDE, limits.MAX_SIDE)
    check_number("detail", detail, 0.0, 1.0)
    if external and not bpy.data.filepath:
        raise InputError("Save the .blend first, so that the maps can go beside it.")
    maps = {role: images.file_of(image) for role, image in sets.images_of(settings.draft).items()}
    model = properties.model_of(properties.choices_of(settings) | given)

    def land(record: Record, maps: dict[str, bytes]) -> str | None:
        return sets.attach_bake(target, record, maps, external=external)

    body = {"record": settings.draft.record, "size": size, "detail": detail}
    if ask_if_slow and model not in queue.rates:  # Once the rate is known, the panel has said so.
        body["patience"] = PATIENCE_SECONDS
    return queue.submit(Job("bake", target, model, land), body, maps)


def long_bake_seconds(settings: Any) -> float | None:
    """How long the bake that the panel shows will take, where that is known to be over a minute."""
    try:
        rate = queue.rates.get(properties.model_of(properties.choices_of(settings)))
        record = Record.from_json(settings.draft.record)
    except InputError:
        return None  # The button gives the reason.
    if rate is None or not settings.detail:
        return None
    shape = min(record.width, record.height) / max(record.width, record.height)
    seconds = rate * int(settings.bake_size) ** 2 * shape / 1e6
    return seconds if seconds > PATIENCE_SECONDS else None
