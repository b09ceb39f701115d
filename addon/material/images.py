"""Between PNG bytes and Blender's images. Nothing is decoded here."""

import itertools
from pathlib import Path

import bpy

from matsmith.contract.errors import InputError
from matsmith.contract.record import MAPS

from .. import versions

FOLDER = "//textures/"


def pack(name: str, maps: dict[str, bytes]) -> dict[str, bpy.types.Image]:
    return {role: _image(f"{name}_{role}", role, maps[role]) for role in MAPS}


def save_beside_blend(name: str, maps: dict[str, bytes]) -> dict[str, bpy.types.Image]:
    """Under relative paths, and under a name that no earlier file has."""
    folder = Path(bpy.path.abspath(FOLDER))
    folder.mkdir(exist_ok=True)
    for number in itertools.count(1):
        stem = f"{name}-{number}" if number > 1 else name
        files = {role: folder / f"{stem}_{role}.png" for role in MAPS}
        if not any(file.exists() for file in files.values()):
            break
    try:
        for role, file in files.items():
            file.write_bytes(maps[role])
    except OSError:
        for file in files.values():
            file.unlink(missing_ok=True)
        raise
    return {role: _image(file.stem, role, None) for role, file in files.items()}


def file_of(image: bpy.types.Image) -> bytes:
    """The image as the artist sees it: packed, unpacked since, or painted on."""
    if image.is_dirty:
        image.pack()
    if image.packed_file:
        return image.packed_file.data
    try:
        return Path(bpy.path.abspath(image.filepath)).read_bytes()
    except OSError as error:
        raise InputError(f"The file of {image.name} cannot be read: {error}") from error


def _image(name: str, role: str, data: bytes | None) -> bpy.types.Image:
    """Built by hand, as loading a file would leave a path of this machine in the .blend."""
    image = bpy.data.images.new(name, 1, 1)
    image.use_half_precision = False  # Or the GPU would drop the height's low bits.
    if role == "basecolor":
        versions.read_as_srgb(image)
    else:
        image.colorspace_settings.is_data = True
    # For a packed image this is where Unpack will put it, so it takes the unique name.
    image.filepath_raw = f"{FOLDER}{image.name if data else name}.png"
    if data:
        image.pack(data=data, data_len=len(data))
    image.source = "FILE"
    return image
