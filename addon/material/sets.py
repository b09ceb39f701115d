"""A material's two sets of maps, the draft and its bake, and which of them the nodes show."""

from typing import Any

import bpy

from matsmith.contract.names import safe_name
from matsmith.contract.record import MAPS, Record

from . import images, tree
from .surface import measure
from .target import Target


def images_of(stored: Any) -> dict[str, bpy.types.Image]:
    """Empty unless the set is whole."""
    found = {role: getattr(stored, role) for role in MAPS}
    return found if stored.record and all(found.values()) else {}


def is_shown(material: bpy.types.Material, stored: Any) -> bool:
    node = tree.find(material, "basecolor")
    return bool(node and stored.basecolor and node.image == stored.basecolor)


def attach_draft(target: Target, record: Record, maps: dict[str, bytes]) -> bpy.types.Material:
    material, obj = target.resolve(_name(record).replace("_", " "))
    new = images.pack(_name(record), maps)
    tree.Tree(material).wire(new, record, measure(obj, material))
    _replace(material.matsmith.draft, new, record)
    for role, image in new.items():
        image.name = f"{_name(record)}_{role}"  # The old maps may have held the name until now.
    return material


def attach_bake(
    target: Target, record: Record, maps: dict[str, bytes], *, external: bool
) -> str | None:
    """Returns a warning if the maps had to be packed after all."""
    material, obj = target.resolve("")
    name = f"{_name(record)[:40]}_{max(record.width, record.height)}"
    new, warning = None, None
    if external:
        try:
            new = images.save_beside_blend(name, maps)
        except OSError as error:
            warning = f"The maps are packed, as they could not be written: {error}"
    new = new or images.pack(name, maps)
    show(material, obj, new, record)
    _replace(material.matsmith.bake, new, record)
    return warning


def show(
    material: bpy.types.Material,
    obj: bpy.types.Object | None,
    maps: dict[str, bpy.types.Image],
    record: Record,
) -> None:
    """A draft and its own bake share their relief, so between them the artist's depth stays."""
    settings = material.matsmith
    shown = next((s for s in (settings.draft, settings.bake) if is_shown(material, s)), None)
    if shown is None or Record.from_json(shown.record).depth != record.depth:
        tree.Tree(material).wire(maps, record, measure(obj, material))
        return
    for role, image in maps.items():
        if node := tree.find(material, role):
            node.image = image


def _name(record: Record) -> str:
    return safe_name(record.recipe.prompt if record.recipe else "")


def _replace(stored: Any, new: dict[str, bpy.types.Image], record: Record) -> None:
    """The old maps go, unless something else uses them or they have been painted on."""
    old = [getattr(stored, role) for role in MAPS]
    for role, image in new.items():
        setattr(stored, role, image)
    stored.record = record.to_json()
    bpy.data.batch_remove([image for image in old if image and not (image.users or image.is_dirty)])
