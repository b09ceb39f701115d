"""Between files' bytes and Blender's images, and whether the artist has changed one since."""

import itertools
import secrets
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import bpy

from matsmith.contract.files import read_photo, write_files
from matsmith.contract.record import ALL_MAPS, SRGB_MAPS

from .. import versions
from . import pixels

FOLDER = "//textures/"
# The custom properties of our images, as they arrived.
ROLE, CHECKSUM, SPACE = "matsmith_role", "matsmith_checksum", "matsmith_space"
PATH_BYTES = 1023
DATA_MAPS = set(ALL_MAPS) - set(SRGB_MAPS)

_checksums: dict[int, tuple[object, str]] = {}


def pack(name: str, files: Mapping[str, bytes]) -> dict[str, bpy.types.Image]:
    # A leading dot keeps an image out of Blender's menus.
    return {
        part: new(f"{'' if part in ALL_MAPS or name[0] == '.' else '.'}{name}_{part}", part, data)
        for part, data in files.items()
    }


def new(name: str, role: str, data: bytes, file: str | None = None) -> bpy.types.Image:
    """Packed, unless it has a `file`. Loading that would leave this machine's path behind."""
    image = bpy.data.images.new(name, 1, 1)
    image.use_half_precision = False  # Or the GPU would drop the height's low bits.
    image[ROLE], image[CHECKSUM] = role, checksum(data)
    set_colour_space(image)
    if file:
        image.filepath_raw = file
    else:
        image.pack(data=data, data_len=len(data))
        rename_file(image)
    image.source = "FILE"
    _checksums[image.session_uid] = stamp(image), image[CHECKSUM]
    return image


def save_beside_blend(name: str, maps: Mapping[str, bytes]) -> dict[str, bpy.types.Image]:
    """Under relative paths, and under a name that no earlier file has."""
    folder = Path(bpy.path.abspath(FOLDER))
    for number in itertools.count(1):
        stem = f"{name}-{number}" if number > 1 else name
        if not any((folder / f"{stem}_{role}.png").exists() for role in ALL_MAPS):
            break
    write_files(folder, {f"{stem}_{role}.png": maps[role] for role in maps}, overwrite=False)
    return {
        role: new(f"{stem}_{role}", role, maps[role], f"{FOLDER}{stem}_{role}.png") for role in maps
    }


def rename_file(image: bpy.types.Image, suffix: str = ".png") -> None:
    """Where Unpack will put it. Images from any other .blend may come to share that folder."""
    ending = f"_{image[ROLE]}" if image.get(ROLE) in ALL_MAPS else ""  # Other programs go by this.
    stem = bpy.path.clean_name(image.name).lstrip("_").replace(ending, "")
    image.filepath_raw = f"{FOLDER}{stem}_{secrets.token_hex(4)}{ending}{suffix}"
    for packed in image.packed_files:
        # Blender saves this field whole, with whatever the memory last held, such as EXIF.
        packed.filepath = " " * PATH_BYTES
        packed.filepath = image.filepath_raw


def separate_files() -> None:
    """A copy of an image, such as one appended from a copy of the .blend, has its file name."""
    taken = set()
    for image in bpy.data.images:
        if ROLE in image and image.packed_file and not (image.library or image.is_dirty):
            if image.filepath in taken:
                rename_file(image, Path(image.filepath).suffix)
            taken.add(image.filepath)


def set_colour_space(image: bpy.types.Image) -> None:
    if image[ROLE] in DATA_MAPS:
        image.colorspace_settings.is_data = True
    else:
        versions.read_as_srgb(image)
    image[SPACE] = image.colorspace_settings.name


def restore_colour_space(image: bpy.types.Image) -> None:
    """Under a colour config that lacks a space's name, Blender reads the image by its default."""
    if SPACE in image and not image.is_dirty and image[SPACE] not in versions.colour_spaces(image):
        set_colour_space(image)


def by_uid(uid: int | None) -> Any:
    """An image, or `None`. Its `session_uid` outlives undo, which a reference does not."""
    return next((image for image in bpy.data.images if image.session_uid == uid), None)


def file_of(image: bpy.types.Image) -> bytes:
    """Its file, packed or not. Paint that has not been saved is not in it."""
    return image.packed_file.data if image.packed_file else read_photo(_path(image))


def checksum(data: bytes | memoryview) -> str:
    return f"{len(data):x}-{zlib.crc32(data):08x}"


def stamp(image: bpy.types.Image) -> object:
    """Cheap, and changes when the pixels may have. `None` where only reading them can tell."""
    if image.is_dirty or image.source != "FILE":
        return None
    if packed := image.packed_file:
        return packed.as_pointer(), packed.size
    file = _path(image)
    return (file, file.stat().st_mtime_ns, file.stat().st_size) if file.is_file() else None


def is_edited(image: bpy.types.Image) -> bool:
    """It is the artist's own, or they have changed it since it arrived."""
    if image.get(SPACE) != image.colorspace_settings.name or not (now := stamp(image)):
        return True
    if _checksums.get(image.session_uid, (None,))[0] != now:
        _checksums[image.session_uid] = now, checksum(file_of(image))
    return bool(_checksums[image.session_uid][1] != image[CHECKSUM])


def signature(maps: Mapping[str, bpy.types.Image]) -> str:
    """The same for as long as these images hold the same pixels."""

    def of(image: bpy.types.Image) -> str:
        if not is_edited(image):
            return str(image[CHECKSUM])
        values = pixels.raw(image).data.cast("B") if image.size[0] else b""
        return f"{checksum(values)}/{image.colorspace_settings.name}"

    return " ".join(map(of, maps.values()))


def free(images: Iterable[bpy.types.Image]) -> None:
    """Remove ours that nothing uses. Blender's own count of users can be wrong across versions."""
    if ours := {image for image in images if ROLE in image and not image.use_fake_user}:
        users = bpy.data.user_map(subset=ours)
        kept = {"SCREEN", "WINDOWMANAGER"}  # An image editor that happens to show one is no use.
        bpy.data.batch_remove(
            [image for image, by in users.items() if all(user.id_type in kept for user in by)]
        )


def replace(owner: Any, name: str, image: bpy.types.Image | None) -> None:
    """Set a pointer. What it held is freed, unless the artist has changed that."""
    old = getattr(owner, name)
    setattr(owner, name, image)
    free([old] if old and not is_edited(old) else [])


def _path(image: bpy.types.Image) -> Path:
    return Path(bpy.path.abspath(image.filepath, library=image.library))
