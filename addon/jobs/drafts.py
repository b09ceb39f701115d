"""Jobs that make variants."""

from collections.abc import Callable
from typing import Any

from matsmith.contract.messages import JobKind, Message
from matsmith.contract.names import safe_name
from matsmith.contract.recipe import Role
from matsmith.contract.request import MapFiles, Request, Result

from .. import paths
from ..material import photos, sets, sources, stack, variants
from ..material.target import Target
from ..material.tree import Layer
from . import installation
from .queue import Job
from .timing import submit

Arrival = Callable[[Layer, Any, bool], None]
"""Told of each new variant's layer, the variant, and whether the layer was made for it."""


def generate(
    target: Target,
    request: Request,
    location: str,
    parent: sources.Source | None = None,
    on_arrival: Arrival = lambda *_: None,
    new_layer: dict[str, Any] | None = None,
) -> Job:
    """`location` is where the worker finds the model, and `parent` where its maps came from.

    With the settings of a `new_layer`, the first result adds that to the target's material.
    """
    picked, is_first = sources.pick_of(target.find()), True

    def apply_result(reply: Message) -> None:
        nonlocal is_first
        result, before = Result.from_message(reply), target.material
        layer = target.resolve(_material_name(request.recipe.prompt))
        is_new = target.material != before
        if new_layer and is_first:
            layer, is_new = stack.add(layer.id_data, new_layer), True
            target.layer = layer.name
        now = sources.pick_of(layer)
        kept, photo = (result.inputs.get(role) for role in (Role.PARENT, Role.PHOTO))
        if parent and isinstance(kept, MapFiles):
            parent.keep_swapped(layer, kept.files["thumbnail"])
        variant = variants.add(layer, result.maps, paths.hide_model(location))
        if parent and isinstance(kept, MapFiles):
            variants.keep_parent(variant, kept, parent.signature)
        if isinstance(photo, bytes):
            variant.photo = photos.pack(photo)
        for role in (Role.MASK, Role.SKETCH):
            if isinstance(guide := result.inputs.get(role), bytes):
                variants.keep_guide(variant, guide)
        # Undo may have taken the picked variant away, which is no choice of another.
        unchanged = now == picked or (picked and not sets.by_key(layer, picked[0]))
        if now is None or (is_first and unchanged):
            variants.pick(layer, variant)
        is_first = False
        on_arrival(layer, variant, is_new)
        variants.trim(layer)

    message = request.to_message(JobKind.GENERATE, **installation.access(location))
    return submit(Job(message, target, apply_result, "Generate Material"))


def _material_name(prompt: str) -> str:
    return safe_name(prompt or "photo").replace("_", " ")
