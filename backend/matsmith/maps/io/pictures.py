"""One image file's values, at the depth that it was saved with."""

import io
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from matsmith.contract.errors import InputError
from matsmith.contract.limits import MAX_SIDE

EXR = b"\x76\x2f\x31\x01"


def decode_picture(name: str, data: bytes) -> NDArray[Any]:
    """H x W x C in the file's own type: grey, RGB or RGBA."""
    try:
        pixels = _exr(name, data) if data.startswith(EXR) else _other(name, data)
    except (OSError, ValueError, RuntimeError, cv2.error, Image.DecompressionBombError) as error:
        raise InputError(f"{name} is not a readable image.") from error
    _check_size(name, pixels.shape[:2])
    return pixels.reshape(*pixels.shape[:2], -1)


def _exr(name: str, data: bytes) -> NDArray[Any]:
    import OpenEXR

    first, last = OpenEXR.File(io.BytesIO(data), header_only=True).header()["dataWindow"]
    _check_size(name, last - first + 1)
    channels = OpenEXR.File(io.BytesIO(data), separate_channels=True).channels()
    by_letter = {key.rpartition(".")[2].upper(): each.pixels for key, each in channels.items()}
    letters = next((each for each in ("RGBA", "RGB", "XYZ") if by_letter.keys() >= {*each}), None)
    return np.dstack([by_letter[letter] for letter in letters or [max(by_letter)]])


def _other(name: str, data: bytes) -> NDArray[Any]:
    if name.lower().endswith(".tga"):
        return _by_pillow(name, data)
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError
    if pixels.ndim == 2:
        return pixels
    # OpenCV multiplies an 8-bit TIFF's colour by its alpha, which in a packed map is another map.
    if pixels.shape[2] == 4 and pixels.dtype == np.uint8 and data[:2] in (b"II", b"MM"):
        return _by_pillow(name, data)
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]] if pixels.shape[2] > 2 else [0]]


def _by_pillow(name: str, data: bytes) -> NDArray[Any]:
    picture = Image.open(io.BytesIO(data), formats=("TGA", "TIFF"))
    _check_size(name, picture.size)
    return np.asarray(picture.convert("RGBA" if picture.has_transparency_data else "RGB"))


def _check_size(name: str, sides: Any) -> None:
    if max(sides) > MAX_SIDE:
        raise InputError(f"{name} is over {MAX_SIDE} pixels a side.")
