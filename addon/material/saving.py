"""What a saved file must hold, and what it must not: all of the paint, and no photo's origin."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import bpy

from matsmith.contract.errors import InputError

from . import adjusting, images, masks, migration, photos, pixels, sets, wiring

# For each image that a save has packed, by `session_uid`: the checksums that it had, and its file.
_packed: dict[int, tuple[set[str], bytes]] = {}
_set_aside: list[tuple[Any, bpy.types.Image]] = []


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _before_save(*_: object) -> None:
    for settings in migration.all_settings():
        migration.migrate(settings)
        photo = settings.photo
        if (
            photo
            and not photos.is_stored(photo)
            and (photo.source != "GENERATED" or photo.is_dirty)
        ):
            _set_aside.append((settings, photo))
            settings.photo = photos.pixels_only(photo)
    for image in set(_images_in_use()):
        if image.is_dirty:
            _pack_paint(image)
    images.separate_files()


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _after_save(*_: object) -> None:
    while _set_aside:
        settings, photo = _set_aside.pop()
        stand_in, settings.photo = settings.photo, photo
        images.free(filter(None, [stand_in]))


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _after_undo(*_: object) -> None:
    """Undoing any step from before a save would also undo the packing, and drop the paint."""
    for image in (image for image in bpy.data.images if image.session_uid in _packed):
        earlier, data = _packed[image.session_uid]
        if not image.is_dirty and _packed_checksum(image) in earlier - {images.checksum(data)}:
            image.pack(data=data, data_len=len(data))
            image.source = "FILE"
            image.buffers_free()
            _rename(image)


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _forget_file(*_: object) -> None:
    _packed.clear()


def _images_in_use() -> Iterator[bpy.types.Image]:
    for layer in migration.all_settings():
        chosen = (getattr(layer, name) for name in masks.SETTINGS)
        yield from (image for image in chosen if image and not image.library)
        if sets.active(layer):
            found = [i for variant in layer.variants for i in sets.all_images(variant)]
            found += wiring.all_images(layer)
            if any(image.is_dirty for image in found):
                with suppress(InputError):  # A record from a newer Matsmith must not cost paint.
                    adjusting.refit(layer)
            yield from (image for image in found if not image.library)


def _pack_paint(image: bpy.types.Image) -> None:
    """Blender saves a file without the paint on its images, unless each was saved first."""
    earlier = _packed.get(image.session_uid, (set(), b""))[0] | {_packed_checksum(image)}
    image.pack()
    _rename(image)
    _packed[image.session_uid] = earlier, image.packed_file.data


def _rename(image: bpy.types.Image) -> None:
    """A copy of this image in another file has other pixels from now on."""
    if images.ROLE in image:
        is_png = image.packed_file.data.startswith(pixels.PNG)
        images.rename_file(image, ".png" if is_png else ".exr")


def _packed_checksum(image: bpy.types.Image) -> str:
    return images.checksum(image.packed_file.data if image.packed_file else b"")


HANDLERS = {
    "save_pre": _before_save,
    "save_post": _after_save,
    "save_post_fail": _after_save,
    "undo_post": _after_undo,
    "redo_post": _after_undo,
    "load_pre": _forget_file,
}
