"""The job that enlarges what a material shows."""

from dataclasses import dataclass

import bpy

from matsmith.contract import limits
from matsmith.contract.errors import InputError
from matsmith.contract.limits import check_number
from matsmith.contract.messages import JobKind, Message
from matsmith.contract.models import Model
from matsmith.contract.recipe import Role, Size, refining
from matsmith.contract.request import MapFiles, Request, Result

from ..material import sets, sources
from ..material.target import Target
from . import installation
from .queue import Job, queue
from .timing import submit

MAX_SECONDS = 60  # A click on a longer bake is answered with how long it will take.


@dataclass(frozen=True)
class BakeOptions:
    size: int
    """The longer side."""
    detail: float
    external: bool
    location: str
    model: Model
    """What has to be at that location."""


def bake(material: bpy.types.Material, options: BakeOptions, *, ask_if_slow: bool) -> Job:
    check_number("size", options.size, limits.MIN_SIDE, limits.MAX_SIDE)
    if options.external and not bpy.data.filepath:
        raise InputError("Save the .blend first, so that the maps can go beside it.")
    target, picked = Target(material.session_uid), sources.pick_of(material)
    source = sources.Source.of(material)
    start, made = _start_size(source.maps, options.size), source.maps.record.recipe
    recipe = refining(made, start, options.size, detail=options.detail, model=options.model)

    def apply_result(reply: Message) -> str:
        maps = Result.from_message(reply).maps
        return source.add_bake(target.resolve(), maps, picked, external=options.external)

    body = installation.access(options.location) | {"start_size": start}
    # Once the rate is known, the panel has said so.
    if ask_if_slow and options.location not in queue.rates:
        body["max_seconds"] = MAX_SECONDS
    message = Request(recipe, {Role.DRAFT: source.maps}).to_message(JobKind.BAKE, **body)
    return submit(Job(message, target, apply_result, "Bake Material", variant=source.variant))


def long_bake_seconds(material: bpy.types.Material, options: BakeOptions) -> float | None:
    """How long the bake will take, where that is known to be over a minute."""
    if (rate := queue.rates.get(options.location)) is None or not options.detail:
        return None
    record = sets.record_of(sets.active(material).draft)
    shape = min(record.width, record.height) / max(record.width, record.height)
    seconds = rate * options.size**2 * shape / 1e6
    return seconds if seconds > MAX_SECONDS else None


def _start_size(maps: MapFiles, side: int) -> Size:
    """An edit or a bake that is already large enough is refined again from half that size."""
    width, height, made = maps.record.width, maps.record.height, maps.record.recipe
    if max(width, height) < side or not (maps.edited or (made and Role.DRAFT in made.inputs)):
        return width, height
    shrink = side / 2 / max(width, height)
    return max(round(width * shrink), 1), max(round(height * shrink), 1)
