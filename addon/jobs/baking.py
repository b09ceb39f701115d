"""The job that enlarges what a material shows."""

from dataclasses import dataclass

import bpy

from matsmith.contract import limits
from matsmith.contract.errors import InputError
from matsmith.contract.limits import check_number
from matsmith.contract.messages import JobKind, Message
from matsmith.contract.models import Model
from matsmith.contract.recipe import Role, Size, refining
from matsmith.contract.request import Inputs, MapFiles, Request, Result

from ..material import images, sets, shown, sources, variants
from ..material.target import Target
from ..material.tree import Layer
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
    refiner: str | None
    """`None` leaves it to the checkpoint."""
    surface: str | None
    """`None` has it chosen from the maps and the prompt."""
    grain: float
    location: str
    model: Model
    """What has to be at that location."""

    @property
    def estimate_key(self) -> object:
        return self.location, self.refiner, self.size


def bake(layer: Layer, options: BakeOptions, *, ask_if_slow: bool) -> Job:
    if options.external and not bpy.data.filepath:
        raise InputError("Save the .blend first, so that the maps can go beside it.")
    target, picked = Target.of(layer), sources.pick_of(layer)
    source = sources.Source.of(layer)

    def apply_result(reply: Message) -> str:
        maps = Result.from_message(reply).maps
        return source.add_bake(target.resolve(), maps, picked, external=options.external)

    # Once the time is known, the panel has said it.
    unknown = ask_if_slow and options.estimate_key not in queue.estimates
    limit = MAX_SECONDS if unknown else None
    message = message_for(JobKind.BAKE, source.maps, options, _pictures(layer), max_seconds=limit)
    job = Job(message, target, apply_result, "Bake Material")
    job.variant, job.estimate_key = source.variant, options.estimate_key
    return submit(job)


def message_for(
    kind: JobKind, maps: MapFiles, options: BakeOptions, pictures: Inputs, **more: object
) -> Message:
    check_number("size", options.size, limits.MIN_SIDE, limits.MAX_SIDE)
    start, names = (
        _start_size(maps, options.size),
        ("detail", "refiner", "surface", "grain", "model"),
    )
    changes = {name: getattr(options, name) for name in names}
    request = Request(
        refining(maps.record.recipe, start, options.size, **changes), {**pictures, Role.DRAFT: maps}
    )
    return request.to_message(
        kind, start_size=start, **installation.access(options.location), **more
    )


def is_large_enough(layer: Layer, size: int) -> bool:
    """As an imported set may be, so that a bake has nothing to add."""
    found = shown.source_of(layer)
    record = sets.record_of(found.stored)
    was_baked = record.recipe and Role.DRAFT in record.recipe.inputs
    return max(record.width, record.height) >= size and not (was_baked or found.edited)


def long_bake_seconds(options: BakeOptions) -> float | None:
    """How long the bake will take, where that is known to be over a minute."""
    seconds = queue.estimates.get(options.estimate_key, 0)
    return seconds if options.detail and seconds > MAX_SECONDS else None


def _pictures(layer: Layer) -> Inputs:
    """A matched photo and a sketch are finer than the draft, and a mask parts two surfaces."""
    variant = sets.active(layer)
    recipe = sets.record_of(variant.draft).recipe
    guides = {Role.SKETCH, Role.MASK} & {*(recipe.inputs if recipe else ())}
    found = dict.fromkeys(guides, variant.guide)
    found[Role.PHOTO] = variants.is_matched(variant) and variant.photo
    return {role: images.file_of(i) for role, i in found.items() if i and not images.is_edited(i)}


def _start_size(maps: MapFiles, side: int) -> Size:
    """An edit or a bake that is already large enough is refined again from half that size."""
    width, height, made = maps.record.width, maps.record.height, maps.record.recipe
    if max(width, height) < side or not (maps.edited or (made and Role.DRAFT in made.inputs)):
        return width, height
    shrink = side / 2 / max(width, height)
    return max(round(width * shrink), 1), max(round(height * shrink), 1)
