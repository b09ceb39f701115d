"""Photos, from the bytes of a file."""

import contextlib
import hashlib
import io
import warnings

import numpy as np
from PIL import Image, ImageCms, ImageOps, ImageStat

from matsmith.contract.errors import InputError
from matsmith.contract.limits import MAX_IMAGE_PIXELS

FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "AVIF", "BMP", "GIF", "TGA")
# An encoder sees only the central square, and a thin strip would be enlarged without bound.
MAX_ASPECT = 8
ENOUGH_PIXELS = 1024  # No draft is larger, so a JPEG need not be decoded in full.


def stored_photo(data: bytes) -> bytes:
    """A PNG of the pixels that `decode_photo` gives, with nothing else that the file told of."""
    photo = decode_photo(data)
    bare = Image.frombytes(photo.mode, photo.size, photo.tobytes())
    bare.save(file := io.BytesIO(), "PNG", compress_level=2)
    return file.getvalue()


def photo_digest(photo: Image.Image) -> str:
    """How a recipe names a decoded photo."""
    return hashlib.sha256(repr(photo.size).encode() + photo.tobytes()).hexdigest()


def decode_photo(data: bytes) -> Image.Image:
    """Upright 8-bit sRGB. Transparent parts take the mean colour of the rest."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            photo: Image.Image = Image.open(io.BytesIO(data), formats=FORMATS)
            if photo.width * photo.height > MAX_IMAGE_PIXELS:
                raise Image.DecompressionBombError
            photo.draft(None, (ENOUGH_PIXELS, ENOUGH_PIXELS))
            photo = ImageOps.exif_transpose(photo)
            width, height = (min(side, min(photo.size) * MAX_ASPECT) for side in photo.size)
            left, top = (photo.width - width) // 2, (photo.height - height) // 2
            photo = photo.crop((left, top, left + width, top + height))
    except Image.DecompressionBombError as error:
        raise InputError(f"The image has over {MAX_IMAGE_PIXELS // 10**6} megapixels.") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError("The image is damaged, or is not a PNG, JPEG, TIFF or WebP.") from error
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
    # What is left is too small to be reduced again, so a stored photo decodes to itself.
    return photo.reduce(2 ** (max(min(photo.size) // (ENOUGH_PIXELS + 1), 1).bit_length() - 1))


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
