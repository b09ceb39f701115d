"""Photos. The file goes to the worker, but only its pixels are ever saved in a .blend."""

import re
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from matsmith.contract.files import read_photo

from . import images, pixels

ROLE = "photo"
BLENDERS_OWN_FORMATS = (".exr", ".hdr", ".dpx", ".cin", ".psd", ".dds")
STORED_SIDE = 2048
# A stored photo's custom properties: the corners that Match takes by itself, and whether they are
# those of a pattern that was shot at an angle.
PROPOSED, STRAIGHTENED = "matsmith_corners", "matsmith_straightened"
# EXIF's orientation entry, in either byte order: its tag, type, count and value.
ORIENTATION = re.compile(
    rb"\x01\x12\0\x03\0\0\0\x01\0([\1-\10])|\x12\x01\x03\0\x01\0\0\0([\1-\10])\0"
)
# For each orientation: whether to mirror the rows, and the anticlockwise quarter turns after that.
UPRIGHT = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}


def read(source: bpy.types.Image | str) -> bytes:
    """From an image, its name or a file's path.

    The file itself is taken where there is one, as Blender ignores its rotation and its profile.
    """
    image = bpy.data.images.get(source) if isinstance(source, str) else source
    if image is None:
        return read_photo(Path(bpy.path.abspath(source)))
    if is_plain_file(image) and image.file_format != "OPEN_EXR":
        return images.file_of(image)
    return pixels.encode_png(pixels.as_photo(image))


def is_plain_file(image: bpy.types.Image) -> bool:
    unreadable = image.filepath.lower().endswith(BLENDERS_OWN_FORMATS)
    return bool(image.source == "FILE" and not (image.is_dirty or unreadable))


def pack(data: bytes) -> bpy.types.Image:
    """A copy that the artist's later edits do not reach. Variants share it."""
    wanted = images.checksum(data)
    for image in bpy.data.images:
        ours = is_stored(image) and image.packed_file and not image.library
        if ours and image[images.CHECKSUM] == wanted and not images.is_edited(image):
            return image
    return images.new("Photo", ROLE, data)


def is_stored(image: bpy.types.Image) -> bool:
    return bool(image.get(images.ROLE) == ROLE)


def own_corners(settings: Any) -> str:
    """Those that the artist has set on the panel's photo. They do not pass to the next photo."""
    is_theirs = settings.photo and settings.photo.get(images.CHECKSUM) == settings.cornered_photo
    return str(settings.corners) if is_theirs else ""


def corners(settings: Any) -> str:
    """Those that Match will use, where they are known."""
    return own_corners(settings) or str(settings.photo.get(PROPOSED, "") if settings.photo else "")


def corner_settings(photo: bpy.types.Image, text: str) -> dict[str, str]:
    """Those that give a stored photo these corners."""
    is_own = text != photo.get(PROPOSED)
    return {"corners": text if is_own else "", "cornered_photo": photo[images.CHECKSUM]}


def pixels_only(image: bpy.types.Image) -> bpy.types.Image | None:
    """A stand-in with no path and no metadata, for when there is no time to ask the worker."""
    if not image.size[0]:
        return None
    values = pixels.as_photo(image)
    if (step := -(-max(image.size) // STORED_SIDE)) > 1 and min(image.size) >= step:
        rows, columns = (side // step for side in values.shape[:2])
        blocks = values[: rows * step, : columns * step].reshape(rows, step, columns, step, 4)
        values = blocks.mean(axis=(1, 3))
    if is_plain_file(image) and images.stamp(image):
        found = ORIENTATION.search(images.file_of(image))
        mirrored, turns = UPRIGHT.get(ord(found[1] or found[2]) if found else 1, (0, 0))
        # Blender's rows run from the bottom up, which reverses the turns.
        values = np.rot90(values[:, ::-1] if mirrored else values, -turns)
    return pack(pixels.encode_png(values))
