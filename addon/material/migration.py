"""Brings what Matsmith 0.1 stored in a .blend up to date. Only this and `upgrading` know it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import bpy
from mathutils import Color

from matsmith.contract.errors import InputError

from .. import paths, versions
from . import adjusting, images, photos, pixels, sets, upgrading, variants
from .tree import find, layers_of

PNG_METADATA = re.compile(rb"eXIf|tEXt|iTXt|zTXt")


def all_settings() -> Iterator[Any]:
    owners = (*bpy.data.materials, *bpy.data.scenes)
    return (layer for owner in owners if not owner.library for layer in layers_of(owner))


def migrate(settings: Any) -> None:
    """Each old property is removed as it is read, so a second call finds nothing to do."""
    old = versions.stored_properties(settings)
    if settings.variants:
        upgrading.note_mapping(settings.id_data)
    for name in ("custom_model", "folder"):
        if name in old:
            setattr(settings, name, old.pop(name))
    if "colour" in old:
        colour = Color(old.pop("colour"))
        # Data maps that are no longer read as data were saved under another colour config.
        maps = [v.draft.normal for v in settings.variants if v.draft.normal]
        same_config = all(image.colorspace_settings.is_data for image in maps)
        settings.mean_colour = (
            colour.from_scene_linear_to_rec709_linear() if same_config else colour
        )
    if "made_with" in old:
        last = json.loads(old.pop("made_with") or "{}")
        location = _location(last)
        last = {name: value for name, value in last.items() if name != "custom_model"}
        settings.last_request = json.dumps(last | {"model": location}) if last else ""
    if stale := [
        v for v in settings.variants if "packed_bytes" in versions.stored_properties(v.draft)
    ]:
        for variant in stale:
            _migrate_images(variant)
        for variant in stale:
            _migrate_variant(variant)
        if (variant := sets.active(settings)) and (node := find(settings.id_data, "displacement")):
            node[adjusting.FITTED_MIDLEVEL] = json.loads(sets.chosen(variant).record)["midlevel"]


def _location(choices: dict[str, Any]) -> str:
    custom = choices.get("model") == "custom"
    return paths.hide_model(choices["custom_model"]) if custom else choices.get("model", "")


def _migrate_images(variant: Any) -> None:
    for stored in (getattr(variant, name) for name in sets.SETS):
        found = sets.images_of(stored, sets.PARTS)
        # All that it knew of edits was the sum of a set's packed sizes.
        size = sum(image.packed_file.size for image in found.values() if image.packed_file)
        arrived = versions.stored_properties(stored).pop("packed_bytes", None)
        for role, image in found.items():
            if images.ROLE in image or image.library or image.is_dirty:
                continue
            untouched = size % 2**31 == arrived and image.packed_file
            image[images.ROLE] = role
            image[images.CHECKSUM] = images.checksum(images.file_of(image)) if untouched else ""
            images.set_colour_space(image)
            if image.packed_file:
                images.rename_file(image, ".exr" if image.packed_file.data[:1] == b"v" else ".png")


def _migrate_variant(variant: Any) -> None:
    choices = versions.stored_properties(variant).pop("choices", "")
    variant.location = _location(json.loads(choices or "{}"))
    if variant.bake.record and not sets.is_edited(variant.draft):
        variant.bake.source = images.signature(sets.images_of(variant.draft))
    if sets.is_whole(variant.parent):  # It was the parent's own images, which paint would reach.
        old = sets.images_of(variant.parent, sets.PARTS).values()
        signature = images.signature(sets.images_of(variant.parent))
        with suppress(InputError):  # Unpacked files that are missing now cannot be copied.
            variants.keep_parent(variant, sets.files_of(variant.parent), signature)
        images.free(old)
    if (photo := variant.photo) and not photos.is_stored(photo) and not photo.library:
        data = images.file_of(photo) if images.stamp(photo) else b""
        if data.startswith(pixels.PNG) and not PNG_METADATA.search(data):
            clean = photos.pack(data)
        else:
            clean = photos.pixels_only(photo)
        if clean:
            photo.user_remap(clean)
            bpy.data.images.remove(photo)
