"""A piece of a bake at 100%, to judge its surface and grain by. It never changes the file."""

from dataclasses import dataclass
from functools import partial

import bpy

from matsmith.contract.errors import InputError
from matsmith.contract.messages import JobKind, Message

from ..material import sets, shown
from ..material.target import Target
from ..material.tree import Layer
from . import baking
from .queue import Job, Notice, queue
from .timing import redraw, submit

SIDE = 192  # Fits the sidebar without being scaled.


@dataclass
class Crop:
    """Of one variant. Its last picture stays up while the next is made."""

    variant: str = ""
    asked: object = None
    pixels: bytes = b""
    """Rows of 8-bit RGB, from the top."""
    size: tuple[int, int] = (SIDE, SIDE)
    surfaces: tuple[str, ...] = ()
    """The main one first."""
    made: object = None


_crops: dict[int, Crop] = {}


def of(layer: Layer) -> Crop:
    crop, variant = _crops.get(layer.id_data.session_uid), layer.active
    if crop is None or crop.variant != variant:
        _crops.clear()
        crop = _crops[layer.id_data.session_uid] = Crop(variant)
    return crop


def is_current(layer: Layer, options: baking.BakeOptions) -> bool:
    return of(layer).made == _key(layer, options)


def make(layer: Layer, options: baking.BakeOptions) -> Job:
    crop, key = of(layer), _key(layer, options)
    crop.asked = key

    def apply_result(reply: Message) -> None:
        if crop.asked == key:
            crop.pixels, crop.size = reply.attachments["crop"], tuple(reply.body["size"])
            crop.surfaces, crop.made = tuple(reply.body["surfaces"]), key

    maps = shown.source_of(layer).read()
    message = baking.message_for(JobKind.CROP, maps, options, {}, side=SIDE)
    return submit(Job(message, Target.of(layer), apply_result))


def follow(layer: Layer, options: baking.BakeOptions) -> None:
    """For the panel, as it draws. It starts no worker, and asks once for each set of options."""
    crop, key = of(layer), _key(layer, options)
    if queue.client and not queue.jobs and crop.asked != key:
        crop.asked = key
        bpy.app.timers.register(partial(_make_later, Target.of(layer), options))


def _make_later(target: Target, options: baking.BakeOptions) -> None:
    """Reading the maps can add an image for a moment, which is not allowed while drawing."""
    if sets.active(layer := target.find()):
        try:
            make(layer, options)
        except InputError as error:
            queue.notices.append(Notice(target, str(error), is_error=True))
            redraw()


def _key(layer: Layer, options: baking.BakeOptions) -> object:
    drawn = options.size, options.surface, options.grain, options.location
    return layer.fitted_to, *drawn
