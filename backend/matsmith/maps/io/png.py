"""PNG files through ISA-L, which deflates a 4K map several times as fast as libpng's zlib."""

import struct

import cv2
import numpy as np
from isal import isal_zlib

from matsmith.maps.surface import Map
from matsmith.maps.texture_set import to_pixels

SIGNATURE = b"\x89PNG\r\n\x1a\n"
COLOUR_TYPES = {1: 0, 3: 2, 4: 6}  # By the number of channels.
SUB_FILTER = 1  # Each byte is stored less the same byte of the pixel to its left.
BAND = 128


def encode_png(values: Map, bits: int = 8) -> bytes:
    """Grey, RGB or RGBA values in 0..1."""
    planes = np.moveaxis(np.atleast_3d(values), 2, 0)
    count, height, width = planes.shape
    header = struct.pack(">IIBBBBB", width, height, bits, COLOUR_TYPES[count], 0, 0, 0)
    parts, deflate, step = (
        [SIGNATURE, _chunk(b"IHDR", header)],
        isal_zlib.compressobj(1),
        count * bits // 8,
    )
    for top in range(0, height, BAND):
        pixels = cv2.merge([to_pixels(plane[top : top + BAND], bits) for plane in planes])
        raw = pixels.astype(f">u{bits // 8}", copy=False).view(np.uint8).reshape(len(pixels), -1)
        rows = np.empty((len(raw), 1 + raw.shape[1]), np.uint8)
        rows[:, 0], rows[:, 1 : 1 + step] = SUB_FILTER, raw[:, :step]
        left, right = raw[:, :-step], raw[:, step:]
        np.subtract(right, left, out=rows[:, 1 + step :])
        parts.append(_chunk(b"IDAT", deflate.compress(rows.data)))
    return b"".join([*parts, _chunk(b"IDAT", deflate.flush()), _chunk(b"IEND", b"")])


def _chunk(kind: bytes, data: bytes) -> bytes:
    check = isal_zlib.crc32(data, isal_zlib.crc32(kind))
    return b"".join([struct.pack(">I", len(data)), kind, data, struct.pack(">I", check)])
