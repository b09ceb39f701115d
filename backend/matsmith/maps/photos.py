"""Photos, from the bytes of a file."""

import contextlib
import hashlib
import io
import warnings

import cv2
import numpy as np
from PIL import Image, ImageCms, ImageOps, ImageStat, UnidentifiedImageError

from matsmith.contract.errors import InputError
from matsmith.contract.limits import MAX_IMAGE_PIXELS

FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "AVIF", "BMP", "GIF", "TGA")
# An encoder sees only the central square, and a thin strip would be enlarged without bound.
MAX_ASPECT = 8
SMALL_SIDE = 1024


def stored_photo(data: bytes) -> bytes:
    """A PNG of the pixels that `decode_photo` gives, with nothing else that the file told of."""
    return encode_photo(decode_photo(data))


def encode_photo(photo: Image.Image) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(np.asarray(photo), cv2.COLOR_RGB2BGR))[1].tobytes()


def photo_digest(photo: Image.Image) -> str:
    """How a recipe names a decoded photo."""
    return hashlib.sha256(repr(photo.size).encode() + photo.tobytes()).hexdigest()


def decode_photo(data: bytes, *, small: bool = False) -> Image.Image:
    """Upright 8-bit sRGB. Transparent parts take the mean colour of the rest.

    A `small` one is halved for as long as its shorter side stays over `SMALL_SIDE`.
    """
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            photo: Image.Image = _open(data)
            if photo.width * photo.height > MAX_IMAGE_PIXELS:
                raise Image.DecompressionBombError
            if small:
                photo.draft(None, (SMALL_SIDE, SMALL_SIDE))
            photo = ImageOps.exif_transpose(photo)
            width, height = (min(side, min(photo.size) * MAX_ASPECT) for side in photo.size)
            left, top = (photo.width - width) // 2, (photo.height - height) // 2
            photo = photo.crop((left, top, left + width, top + height))
    except Image.DecompressionBombError as error:
        raise InputError(f"The image has over {MAX_IMAGE_PIXELS // 10**6} megapixels.") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise InputError(
            "The image is damaged, or is not a PNG, JPEG, HEIC, TIFF or WebP."
        ) from error
    profile = photo.info.get("icc_profile")
    if photo.mode[0] in "IF":  # Pillow clips 16-bit and float grey where it should scale them.
        values = np.nan_to_num(np.asarray(photo)) * (255 if photo.mode == "F" else 1 / 257)
        photo = Image.fromarray(values.clip(0, 255).round().astype(np.uint8))
    alpha = photo.convert("RGBA").getchannel("A") if photo.has_transparency_data else None
    photo = _to_srgb(photo, profile)
    if alpha is not None:
        if not alpha.getbbox():
            raise InputError("The image is wholly transparent.")
        mean = tuple(round(value) for value in ImageStat.Stat(photo, alpha).mean)
        photo = Image.composite(photo, Image.new("RGB", photo.size, mean), alpha)
    halvings = max(min(photo.size) // (SMALL_SIDE + 1), 1).bit_length() - 1
    return photo.reduce(2**halvings) if small else photo


def _open(data: bytes) -> Image.Image:
    with contextlib.suppress(UnidentifiedImageError):
        return Image.open(io.BytesIO(data), formats=FORMATS)
    import pillow_heif  # Its codecs take a while to load, and few files need them.

    pillow_heif.register_heif_opener()
    return Image.open(io.BytesIO(data), formats=["HEIF"])


def _to_srgb(photo: Image.Image, profile: bytes | None) -> Image.Image:
    photo = photo.convert({"L": "L", "LA": "L", "1": "L", "CMYK": "CMYK"}.get(photo.mode, "RGB"))
    if profile:
        # Viewers too ignore a profile that is damaged, or that is not for these channels.
        with contextlib.suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            converted = ImageCms.profileToProfile(
                photo, io.BytesIO(profile), srgb, outputMode="RGB"
            )
            assert converted
            return converted
    return photo.convert("RGB")
