"""The sets of maps that a variant stores: its draft, its bake, and a copy of its parent."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import bpy

from matsmith.contract.names import safe_name
from matsmith.contract.record import ALL_MAPS, MAPS, Record
from matsmith.contract.request import MapFiles

from . import images
from .tree import Layer

PARTS = (*ALL_MAPS, "thumbnail")
SETS = ("draft", "bake", "parent")

Images = dict[str, bpy.types.Image]


def by_key(layer: Layer, key: str) -> Any:
    return layer.variants.get(key)


def active(layer: Layer | None) -> Any:
    return by_key(layer, layer.active) if layer else None


def chosen(variant: Any) -> Any:
    """The draft or the bake, whichever picking it puts on the material."""
    return variant.bake if variant.shows_bake and is_whole(variant.bake) else variant.draft


def record_of(stored: Any) -> Record:
    return _parse(stored.record)


def images_of(stored: Any, parts: tuple[str, ...] = ALL_MAPS) -> Images:
    return {part: image for part in parts if (image := getattr(stored, part))}


def all_images(variant: Any) -> list[bpy.types.Image]:
    found = [image for name in SETS for image in images_of(getattr(variant, name), PARTS).values()]
    return [*found, *filter(None, (variant.photo, variant.guide))]


def held(layer: Layer, role: str) -> set[bpy.types.Image]:
    """The images that the variants keep in the file for one map."""
    stored = (getattr(each, name) for each in layer.variants for name in SETS)
    return {image for each in stored if (image := getattr(each, role))}


def is_whole(stored: Any) -> bool:
    return bool(stored.record) and len(images_of(stored, MAPS)) == len(MAPS)


def is_edited(stored: Any) -> bool:
    return any(map(images.is_edited, images_of(stored).values()))


def files_of(stored: Any) -> MapFiles:
    """As they were last saved."""
    found = images_of(stored, PARTS)
    return MapFiles(record_of(stored), {part: images.file_of(i) for part, i in found.items()})


def name_for(record: Record, number: int | None = None, title: str = "") -> str:
    """The start of its images' names. The number defaults to the seed, or to the longer side."""
    if title:
        return f"{safe_name(title)[:32]}_{number or max(record.width, record.height)}"
    prompt, seed = (record.recipe.prompt, record.recipe.seed) if record.recipe else ("", 0)
    return f"{safe_name(prompt)[:32]}_{seed if number is None else number}"


def store(stored: Any, maps: MapFiles, *, hidden: bool = False, title: str = "") -> None:
    name = "." * hidden + name_for(maps.record, title=title)
    assign(stored, images.pack(name, maps.files), maps.record)


def share(stored: Any, twin: Any) -> None:
    for name in (*PARTS, "record", "source"):
        setattr(stored, name, getattr(twin, name))


def assign(stored: Any, new: Mapping[str, bpy.types.Image], record: Record) -> None:
    for part in PARTS:
        setattr(stored, part, new.get(part))
    stored.record = record.to_json()


@lru_cache(maxsize=256)
def _parse(record: str) -> Record:
    return Record.from_json(record)
