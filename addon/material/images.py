"""Between files' bytes and Blender's images."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import bpy
import numpy as np

from matsmith.contract.errors import InputError
from matsmith.contract.files import read_photo, write_files
from matsmith.contract.recipe import image_hash
from matsmith.contract.record import MAPS

from .. import versions

FOLDER = "//textures/"
PHOTO_HASH = "matsmith_photo"
BLENDERS_OWN_FORMATS = (".exr", ".hdr", ".dpx", ".cin", ".psd", ".dds")


@dataclass(frozen=True)
class Photo:
    name: str
    data: bytes


def pack(name: str, files: dict[str, bytes]) -> dict[str, bpy.types.Image]:
    # A leading dot keeps an image out of Blender's menus.
    return {
        part: _image(f"{'' if part in MAPS else '.'}{name}_{part}", part, data)
        for part, data in files.items()
    }


def save_beside_blend(name: str, maps: dict[str, bytes]) -> dict[str, bpy.types.Image]:
    """Under relative paths, and under a name that no earlier file has."""
    folder = Path(bpy.path.abspath(FOLDER))
    for number in itertools.count(1):
        stem = f"{name}-{number}" if number > 1 else name
        if not any((folder / f"{stem}_{role}.png").exists() for role in MAPS):
            break
    write_files(folder, {f"{stem}_{role}.png": maps[role] for role in MAPS}, overwrite=False)
    return {role: _image(f"{stem}_{role}", role, None) for role in MAPS}


def file_of(image: bpy.types.Image) -> bytes:
    """The image as the artist sees it: packed, unpacked since, or painted on."""
    if image.is_dirty:
        image.pack()
    if image.packed_file:
        return image.packed_file.data
    return read_photo(Path(bpy.path.abspath(image.filepath, library=image.library)))


def photo_of(source: bpy.types.Image | str) -> Photo:
    """From an image, its name or a file's path.

    The file itself goes to the worker where there is one: Blender ignores EXIF and profiles.
    """
    image = bpy.data.images.get(source) if isinstance(source, str) else source
    if image is None:
        file = Path(bpy.path.abspath(source))
        return Photo(file.name, read_photo(file))
    unreadable = image.filepath.lower().endswith(BLENDERS_OWN_FORMATS)
    if image.source == "FILE" and not (image.is_dirty or unreadable):
        return Photo(image.name, file_of(image))
    return Photo(image.name, _as_png(image))


def pack_photo(photo: Photo) -> bpy.types.Image:
    """A copy that the artist's later edits do not reach. Variants share it."""
    digest = image_hash(photo.data)
    for image in bpy.data.images:
        if image.get(PHOTO_HASH) == digest and image.packed_file and not image.library:
            return image
    image = _image(f"{photo.name[:40]} (packed)", "photo", photo.data)
    image[PHOTO_HASH] = digest
    return image


def free(images: list[bpy.types.Image]) -> None:
    """Remove those that nothing uses. Blender's own count of users can be wrong across versions."""
    if images:
        users = bpy.data.user_map(subset=set(images))
        kept = {"SCREEN", "WINDOWMANAGER"}  # An image editor that happens to show one is no use.
        unused = [i for i, by in users.items() if all(user.id_type in kept for user in by)]
        bpy.data.batch_remove([image for image in unused if not image.use_fake_user])


def pixels_of(image: bpy.types.Image) -> np.ndarray:
    """RGBA, from the bottom row up."""
    values = np.empty(len(image.pixels), np.float32)
    image.pixels.foreach_get(values)
    return values


def premultiplied(image: bpy.types.Image) -> np.ndarray:
    """As a preview takes its pixels."""
    values = pixels_of(image).reshape(-1, 4)
    values[:, :3] *= values[:, 3:]
    return values.ravel()


def _as_png(image: bpy.types.Image) -> bytes:
    """For an image that exists only in Blender, or in a format that only Blender reads."""
    values = pixels_of(image).reshape(-1, 4)
    if not values.size:
        raise InputError(f"{image.name} has no pixels to read. Save it as a file first.")
    if image.is_float:
        linear = values[:, :3].clip(0, 1) @ versions.scene_to_srgb_primaries().T
        values[:, :3] = linear.clip(0, 1) ** (1 / 2.2)
    copy = bpy.data.images.new("photo", *image.size, alpha=True)
    try:
        copy.pixels.foreach_set(values.ravel())
        copy.pack()
        return copy.packed_file.data
    finally:
        bpy.data.images.remove(copy)


def _image(name: str, role: str, data: bytes | None) -> bpy.types.Image:
    """Built by hand, as loading a file would leave a path of this machine in the .blend."""
    image = bpy.data.images.new(name, 1, 1)
    image.use_half_precision = False  # Or the GPU would drop the height's low bits.
    if role in MAPS and role != "basecolor":
        image.colorspace_settings.is_data = True
    else:
        versions.read_as_srgb(image)
    # For a packed image this is where Unpack will put it, so it takes the unique name.
    image.filepath_raw = f"{FOLDER}{bpy.path.clean_name(image.name) if data else name}.png"
    if data:
        image.pack(data=data, data_len=len(data))
    image.source = "FILE"
    return image
