"""Masks and sketches: black and white pictures that are stretched over the tile."""

from pathlib import Path

import bpy
import numpy as np

from matsmith.contract.errors import InputError

from . import images, pixels, samples

ROLE = "mask"
SETTINGS = ("sketch", "mix_mask", "redraw_mask")  # A layer's properties that hold one.
SIDE = 512  # The longer one, of a mask that is painted here.


def read(source: bpy.types.Image | str) -> bytes:
    """A PNG of the pixels alone, from an image, its name or a file's path."""
    image = bpy.data.images.get(source) if isinstance(source, str) else source
    if image and image.get(images.ROLE) == ROLE and not images.is_edited(image):
        return images.file_of(image)
    if image:
        return pixels.encode_png(_values(image))
    if not (file := Path(bpy.path.abspath(source))).is_file():
        raise InputError(f"There is no image or file called {source!r}.")
    image = bpy.data.images.load(str(file))
    try:
        if not image.size[0]:
            raise InputError(f"{file.name} cannot be read as a picture.")
        return pixels.encode_png(_values(image))
    finally:
        bpy.data.images.remove(image)


def coverage(image: bpy.types.Image | None, shape: tuple[int, int]) -> np.ndarray:
    """How white it is, in rows from the bottom up. A transparent part counts as black."""
    if image is None or not image.size[0]:
        return np.zeros(shape, np.float32)
    values = _values(image)
    return samples.resampled(values[..., :3].mean(axis=2) * values[..., 3], shape)


def pack(name: str, data: bytes) -> bpy.types.Image:
    return images.new(name, ROLE, data)


def _values(image: bpy.types.Image) -> np.ndarray:
    is_data = image.colorspace_settings.is_data
    return pixels.raw(image).clip(0, 1) if is_data else pixels.as_photo(image)
