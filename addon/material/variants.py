"""A material's variants: each a draft, perhaps its bake, and the pixels that it started from."""

import secrets
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import bpy

from matsmith.contract.errors import InputError
from matsmith.contract.names import safe_name
from matsmith.contract.record import MAPS, Record

from . import adjusting, images, mapping, wiring
from .tree import Tree, find

HISTORY = 16  # Of variants that are not starred, baked, painted on or active.
PARTS = (*MAPS, "thumbnail")
SETS = ("draft", "bake", "parent")


@dataclass(frozen=True)
class Maps:
    """A set as bytes, which outlive undo."""

    record: str
    files: dict[str, bytes]


@lru_cache(maxsize=256)
def parse(record: str) -> Record:
    return Record.from_json(record)


def is_whole(stored: Any) -> bool:
    return bool(stored.record) and all(getattr(stored, role) for role in MAPS)


def read(stored: Any) -> Maps:
    if not is_whole(stored):
        raise InputError("One of this variant's images has been deleted.")
    found = {part: image for part in PARTS if (image := getattr(stored, part))}
    return Maps(stored.record, {part: images.file_of(image) for part, image in found.items()})


def by_key(material: bpy.types.Material, key: str) -> Any:
    return material.matsmith.variants.get(key)


def active(material: bpy.types.Material | None) -> Any:
    return by_key(material, material.matsmith.active) if material else None


def shown(variant: Any) -> Any:
    return variant.bake if variant.shows_bake and is_whole(variant.bake) else variant.draft


def describe(variant: Any) -> str:
    recipe = parse(variant.draft.record).recipe
    assert recipe
    made = {"vary": ", like another", "restyle": ", restyled", "match": ", matched to a photo"}
    baked = f", baked at {parse(variant.bake.record).width}" if variant.bake.record else ""
    origin = f"Seed {recipe.seed}{made.get(recipe.operation, '')}{baked}"
    return f"{recipe.prompt or 'From a photo'}\n{origin}"


def add(
    material: bpy.types.Material,
    draft: Maps,
    choices: str,
    parent: Maps | None = None,
    photo: images.Photo | None = None,
) -> Any:
    variant = material.matsmith.variants.add()
    variant.name, variant.choices = secrets.token_hex(6), choices
    _store(variant.draft, draft)
    if parent:
        twins = (getattr(v, name) for v in material.matsmith.variants for name in SETS)
        twin = next((t for t in twins if t.record == parent.record and not _is_edited(t)), None)
        _share(variant.parent, twin) if twin else _store(variant.parent, parent)
    if photo:
        variant.photo = images.pack_photo(photo)
    material.use_fake_user = True  # Or saving would drop it, once it is off its object.
    return variant


def add_bake(variant: Any, maps: Maps, *, external: bool) -> str | None:
    """Returns a warning if the maps had to be packed after all."""
    record, old = parse(maps.record), _images_of(variant.bake)
    name = f"{_name(record)[:32]}_{max(record.width, record.height)}"
    new, warning = None, None
    if external:
        try:
            new = images.save_beside_blend(name, maps.files)
        except InputError as error:
            warning = f"The maps are packed. {error}"
    _assign(variant.bake, new or images.pack(name, maps.files), maps.record)
    variant.shows_bake = True
    pick(variant.id_data, variant, replacing=old)
    images.free([image for image in old if not image.is_dirty])
    return warning


def pick(material: bpy.types.Material, variant: Any, replacing: list[Any] | None = None) -> None:
    """Swap the images, and the numbers fitted to them. A texture of the artist's own stays."""
    stored = shown(variant)
    record = parse(stored.record)
    tree = Tree(material)
    if find(material, "placement") is None and find(material, "basecolor") is None:
        mapping.begin(tree)
    else:
        wiring.wire(tree, boxed=wiring.is_boxed(material))
    ours = {None, *(replacing or ())}
    ours.update(image for each in material.matsmith.variants for image in _all_images(each))
    for role in MAPS:
        for node in wiring.textures(material, role):
            if node.image in ours:
                node.image = getattr(stored, role)
    material.matsmith.active = variant.name
    adjusting.fit(tree, record)


def discard(material: bpy.types.Material, keys: list[str]) -> None:
    settings = material.matsmith
    if settings.active in keys:
        left = [variant for variant in settings.variants if variant.name not in keys]
        if not left:
            raise InputError("This is the only variant. Delete the material to be rid of it.")
        pick(material, left[-1])
    old = [image for key in keys for image in _all_images(by_key(material, key))]
    for key in keys:
        settings.variants.remove(settings.variants.find(key))
    images.free(old)


def trim(material: bpy.types.Material) -> None:
    passing = [
        variant.name
        for variant in material.matsmith.variants
        if not (variant.starred or variant.bake.record or variant.name == material.matsmith.active)
        and not _is_edited(variant.draft)
    ]
    if oldest := passing[:-HISTORY]:
        discard(material, oldest)


def restore_parent(material: bpy.types.Material, variant: Any) -> Any:
    """The variant that this one was made from, brought back if it has been discarded."""
    for other in material.matsmith.variants:
        if other.draft.basecolor == variant.parent.basecolor:
            return other
    key = variant.name
    parent = material.matsmith.variants.add()  # This moves the others in memory.
    parent.name = secrets.token_hex(6)
    _share(parent.draft, by_key(material, key).parent)
    return parent


def _name(record: Record) -> str:
    return safe_name(record.recipe.prompt if record.recipe else "")


def _store(stored: Any, maps: Maps) -> None:
    record = parse(maps.record)
    name = f"{_name(record)[:36]}_{record.recipe.seed if record.recipe else 0}"
    _assign(stored, images.pack(name, maps.files), maps.record)


def _share(stored: Any, twin: Any) -> None:
    _assign(stored, {part: getattr(twin, part) for part in PARTS}, twin.record)


def _assign(stored: Any, new: dict[str, bpy.types.Image], record: str) -> None:
    for part, image in new.items():
        setattr(stored, part, image)
    stored.record, stored.packed_bytes = record, _packed_bytes(stored)


def _packed_bytes(stored: Any) -> int:
    return sum(i.packed_file.size for i in _images_of(stored) if i.packed_file) % 2**31


def _is_edited(stored: Any) -> bool:
    dirty = any(image.is_dirty for image in _images_of(stored))
    return dirty or _packed_bytes(stored) != stored.packed_bytes


def _images_of(stored: Any) -> list[bpy.types.Image]:
    return [image for part in PARTS if (image := getattr(stored, part))]


def _all_images(variant: Any) -> list[bpy.types.Image]:
    found = [image for name in SETS for image in _images_of(getattr(variant, name))]
    return [*found, variant.photo] if variant.photo else found
