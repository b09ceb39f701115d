"""Jobs that make variants."""

from collections.abc import Callable
from typing import Any

from matsmith.contract.messages import JobKind, Message
from matsmith.contract.names import safe_name
from matsmith.contract.recipe import Role
from matsmith.contract.request import MapFiles, Request, Result

from .. import paths
from ..material import photos, sets, sources, variants
from ..material.target import Target
from . import installation
from .queue import Job
from .timing import submit

Arrival = Callable[[Any, bool], None]
"""Told of each new variant, and whether its material was made for it."""


def generate(
    target: Target,
    request: Request,
    location: str,
    parent: sources.Source | None = None,
    on_arrival: Arrival = lambda *_: None,
) -> Job:
    """`location` is where the worker finds the model, and `parent` where its maps came from."""
    picked, is_first = sources.pick_of(target.find()), True

    def apply_result(reply: Message) -> None:
        nonlocal is_first
        result, before = Result.from_message(reply), target.material
        material = target.resolve(_material_name(request.recipe.prompt))
        is_new, now = material.session_uid != before, sources.pick_of(material)
        kept, photo = (result.inputs.get(role) for role in (Role.PARENT, Role.PHOTO))
        if parent and isinstance(kept, MapFiles):
            parent.keep_swapped(material, kept.files["thumbnail"])
        variant = variants.add(material, result.maps, paths.hide_model(location))
        if parent and isinstance(kept, MapFiles):
            variants.keep_parent(variant, kept, parent.signature)
        if isinstance(photo, bytes):
            variant.photo = photos.pack(photo)
        # Undo may have taken the picked variant away, which is no choice of another.
        unchanged = now == picked or (picked and not sets.by_key(material, picked[0]))
        if now is None or (is_first and unchanged):
            variants.pick(material, variant)
        is_first = False
        on_arrival(variant, is_new)
        variants.trim(material)

    message = request.to_message(JobKind.GENERATE, **installation.access(location))
    return submit(Job(message, target, apply_result, "Generate Material"))


def _material_name(prompt: str) -> str:
    return safe_name(prompt or "photo").replace("_", " ")
