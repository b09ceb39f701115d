"""Masks and sketches, from the bytes of a file. Their values are data, and cover the whole tile."""

import io
import warnings

import numpy as np
from PIL import Image, ImageOps

from matsmith.contract.errors import InputError
from matsmith.contract.limits import MAX_SIDE
from matsmith.contract.recipe import Size
from matsmith.maps.photos import FORMATS
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map


def decode_mask(data: bytes) -> Image.Image:
    """8-bit grey. Where nothing is painted, nothing is marked."""
    return _decode(data, "mask", blank=0)


def decode_sketch(data: bytes) -> Image.Image:
    """8-bit grey. Where nothing is drawn, the paper is white."""
    return _decode(data, "sketch", blank=255)


def stretched(picture: Image.Image, size: Size) -> Map:
    """H x W in 0..1, over a tile of that size."""
    return resize(np.asarray(picture, np.float32) / 255, *size)


def _decode(data: bytes, name: str, blank: int) -> Image.Image:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            picture: Image.Image = Image.open(io.BytesIO(data), formats=FORMATS)
        if max(picture.size) > MAX_SIDE:
            raise Image.DecompressionBombError
        picture = ImageOps.exif_transpose(picture)
    except Image.DecompressionBombError as error:
        raise InputError(f"The {name} is over {MAX_SIDE} pixels a side.") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"The {name} is damaged, or is not a PNG, JPEG, TIFF or WebP.") from error
    if picture.mode[0] in "IF":  # Pillow clips 16-bit and float grey where it should scale them.
        values = np.nan_to_num(np.asarray(picture)) * (255 if picture.mode == "F" else 1 / 257)
        return Image.fromarray(values.clip(0, 255).round().astype(np.uint8))
    grey, alpha = picture.convert("RGBA").convert("LA").split()
    return Image.composite(grey, Image.new("L", picture.size, blank), alpha)
