"""Masks and sketches, from the bytes of a file. Their values are data, and cover the whole tile."""

import io
import math
import warnings
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, ImageStat

from matsmith.contract.errors import InputError
from matsmith.contract.limits import MAX_SIDE
from matsmith.contract.recipe import Size
from matsmith.maps.photos import FORMATS
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map, complete_normal_map
from matsmith.maps.texture_set import TextureSet

FEATHER = 0.02  # In tile widths.
FEATHER_SIDES = 512, 1024  # The least and the most at which a feather is worked out.


def decode_mask(data: bytes) -> Image.Image:
    """8-bit grey. Where nothing is painted, nothing is marked."""
    return _decode(data, "mask", blank=0)


def decode_sketch(data: bytes) -> Image.Image:
    """8-bit grey. Where nothing is drawn, the paper is unlike the ink."""
    return _decode(data, "sketch", blank=None)


def stretched(picture: Image.Image, size: Size) -> Map:
    """H x W in 0..1, over a tile of that size."""
    return resize(np.asarray(picture, np.float32) / 255, *size)


def feathered(mask: Image.Image, size: Size) -> Map:
    """H x W: the mask in full, fading to nothing over `FEATHER` around it."""
    scale = float(np.clip(max(size), *FEATHER_SIDES)) / max(size)
    width, height = (max(round(side * scale), 1) for side in size)
    half = max(int(FEATHER * width / 2), 1)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * half + 1,) * 2).astype(np.float32)
    # A stroke that is thinner than a pixel here still counts in full.
    thin = math.ceil(mask.width / width), math.ceil(mask.height / height)
    marked = Image.fromarray(
        cv2.dilate(np.asarray(mask), np.ones([n | 1 for n in thin[::-1]], np.uint8))
    )
    padded = np.pad(stretched(marked, (width, height)), 2 * half, "wrap")
    faded = cv2.filter2D(cv2.dilate(padded, disc.astype(np.uint8)), -1, disc / disc.sum())
    share = resize(np.asarray(faded, np.float32)[2 * half : -2 * half, 2 * half : -2 * half], *size)
    share = np.maximum(share, stretched(mask, size))
    return ((share - 0.5) * 1.002 + 0.5).clip(0, 1)  # Rounding must not leave a trace outside.


def distance_to(marked: NDArray[np.bool]) -> Map:
    """In pixels, to the nearest marked one, across the tile's edges too."""
    padded, inside = _wrapped(~marked)
    return np.asarray(cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_PRECISE))[inside]


def nearest_of(values: NDArray[Any], marked: NDArray[np.bool]) -> NDArray[Any]:
    """For each pixel, the value at the nearest marked one."""
    padded, inside = _wrapped(~marked)
    _, labels = cv2.distanceTransformWithLabels(
        padded, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    places = _wrapped(np.arange(marked.size).reshape(marked.shape), np.int32)[0][padded == 0]
    return values.reshape(marked.size, *values.shape[2:])[places[labels[inside] - 1]]


def blend(under: TextureSet, over: TextureSet, share: Map) -> TextureSet:
    """Where the share is 0, every pixel is as it was. So are the depth and the statistics."""
    inside, maps = share > 0, {}
    for role, values in over.maps.items():
        maps[role] = under.maps[role].copy()
        old, weight = maps[role][inside], share[inside].reshape(-1, *[1] * (values.ndim - 2))
        new = old + (values[inside] - old) * weight
        maps[role][inside] = complete_normal_map(new[None, :, :2])[0] if role == "normal" else new
    return under.with_maps(maps)


def _wrapped(values: NDArray[Any], dtype: type = np.uint8) -> tuple[NDArray[Any], Any]:
    """With a margin of an eighth, and the index that takes it off again."""
    margin = max(values.shape) // 8 + 1
    return np.pad(values.astype(dtype), margin, "wrap"), np.s_[margin:-margin, margin:-margin]


def _decode(data: bytes, name: str, blank: int | None) -> Image.Image:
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
    if blank is None:
        blank = 0 if alpha.getbbox() and ImageStat.Stat(grey, alpha).mean[0] > 127 else 255
    return Image.composite(grey, Image.new("L", picture.size, blank), alpha)
