"""An image's pixels as the shader sees them, whatever its format and colour space."""

import struct
import zlib

import bpy
import numpy as np

from matsmith.contract.adjustments import LUMINANCE
from matsmith.contract.errors import InputError
from matsmith.contract.record import SRGB_MAPS

from .. import versions
from .nodes.shading import MIN_Z

PNG = b"\x89PNG\r\n\x1a\n"
COLOUR_TYPES = {1: 0, 3: 2, 4: 6}  # PNG's, by the number of channels.


def raw(image: bpy.types.Image) -> np.ndarray:
    """H x W x RGBA, from the bottom row up: a byte image's own values, or scene linear floats."""
    width, height = image.size
    if not width:
        raise InputError(f"The image {image.name} has no pixels. Its file may be missing.")
    values = np.empty((height, width, image.channels), np.float32)
    image.pixels.foreach_get(values.ravel())
    if image.channels == 4:
        return values
    return np.dstack([np.broadcast_to(values, (height, width, 3)), np.ones_like(values[..., 0])])


def premultiplied(image: bpy.types.Image) -> np.ndarray:
    """As a preview takes its pixels."""
    values = raw(image)
    values[..., :3] *= values[..., 3:]
    return values.ravel()


def as_map(image: bpy.types.Image, role: str, step: int = 1) -> np.ndarray:
    """Every `step`th pixel, in 0..1: sRGB for colours, XYZ for the normal, else grey."""
    return convert(image, raw(image)[::step, ::step], role)


def convert(image: bpy.types.Image, values: np.ndarray, role: str) -> np.ndarray:
    """Some of its `raw` pixels, as `as_map` gives them."""
    colour, space = values[..., :3], image.colorspace_settings
    if not (image.is_float or space.is_data) and image.alpha_mode == "STRAIGHT":
        colour = colour * values[..., 3:]  # As a texture node does whose Alpha is not linked.
    if role in SRGB_MAPS:
        return _srgb(image, colour)
    linear = np.nan_to_num(_scene_linear(image, colour))
    if role == "normal":  # The nodes read slopes, and a painted vector need not be of length 1.
        normals = np.maximum(linear * 2 - 1, np.array([-1, -1, MIN_Z], np.float32))
        return normals / np.linalg.norm(normals, axis=2, keepdims=True) * 0.5 + 0.5
    return (linear @ (LUMINANCE @ versions.scene_to_srgb_primaries()).astype(np.float32)).clip(0, 1)


def as_shaded(image: bpy.types.Image, *, alpha_is_linked: bool) -> np.ndarray:
    """What leaves a texture node's Color, in scene linear."""
    values, space = raw(image), image.colorspace_settings
    if not image.is_float and space.name in versions.SRGB_NAMES:
        primaries = np.linalg.inv(versions.scene_to_srgb_primaries()).T.astype(np.float32)
        colour = to_linear(values[..., :3]) @ primaries
    else:
        colour = _scene_linear(image, values[..., :3])
    if not space.is_data and image.alpha_mode == "STRAIGHT":
        if image.is_float and alpha_is_linked:
            return colour / np.maximum(values[..., 3:], 1e-6)
        if not (image.is_float or alpha_is_linked):
            return colour * values[..., 3:]
    return colour


def as_photo(image: bpy.types.Image) -> np.ndarray:
    """sRGB with straight alpha."""
    values = raw(image)
    colour, alpha = values[..., :3], values[..., 3:]
    if image.is_float:
        colour = colour / np.maximum(alpha, 1e-6)
    return np.dstack([_srgb(image, colour), alpha.clip(0, 1)])


def to_linear(srgb: np.ndarray) -> np.ndarray:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def to_srgb(scene_linear: np.ndarray) -> np.ndarray:
    primaries = versions.scene_to_srgb_primaries().T.astype(np.float32)
    linear = np.nan_to_num(scene_linear @ primaries).clip(0, 1)
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)


def encode_png(values: np.ndarray, bits: int = 8) -> bytes:
    """Rows from the bottom up, in 0..1. Blender's own writers would change the image they save."""
    height, width = values.shape[:2]
    samples = (values[::-1] * (2**bits - 1) + 0.5).astype(f">u{bits // 8}", order="C")
    rows = np.pad(samples.reshape(height, -1).view(np.uint8), ((0, 0), (1, 0)))  # No filter.
    kind = COLOUR_TYPES[values.size // (width * height)]
    chunks = (
        b"IHDR" + struct.pack(">IIBB3x", width, height, bits, kind),
        b"IDAT" + zlib.compress(rows.data, 1),
        b"IEND",
    )
    return PNG + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def _srgb(image: bpy.types.Image, colour: np.ndarray) -> np.ndarray:
    if not image.is_float and image.colorspace_settings.name in versions.SRGB_NAMES:
        return colour
    return to_srgb(_scene_linear(image, colour))


def _scene_linear(image: bpy.types.Image, colour: np.ndarray) -> np.ndarray:
    """Python has no call for a colour space's transform, but Blender applies it to a 16-bit PNG."""
    if image.is_float or image.colorspace_settings.is_data:
        return colour
    data, deep = encode_png(colour, 16), bpy.data.images.new(".conversion", 1, 1)
    try:
        deep.colorspace_settings.name = image.colorspace_settings.name
        deep.pack(data=data, data_len=len(data))
        deep.source = "FILE"
        return raw(deep)[..., :3]
    finally:
        bpy.data.images.remove(deep)
