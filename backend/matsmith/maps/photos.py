"""Image prompts, from the bytes of a file."""

import io
import warnings

import numpy as np
from PIL import Image, ImageOps

from matsmith.contract.errors import InputError
from matsmith.contract.limits import MAX_IMAGE_PIXELS

# An encoder sees only the central square, and a thin strip would be enlarged without bound.
MAX_ASPECT = 8


def decode_photo(data: bytes) -> Image.Image:
    """Upright 8-bit RGB. Transparent parts become mid grey."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            photo: Image.Image = Image.open(io.BytesIO(data))
        if photo.width * photo.height > MAX_IMAGE_PIXELS:
            raise Image.DecompressionBombError
        photo = ImageOps.exif_transpose(photo)
    except Image.DecompressionBombError as error:
        raise InputError(f"The image has over {MAX_IMAGE_PIXELS // 10**6} megapixels.") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError("The image is damaged, or is not a PNG, JPEG, TIFF or WebP.") from error
    if photo.mode.startswith("I"):  # Pillow clips 16-bit grey where it should scale it.
        photo = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
    if photo.has_transparency_data:
        photo = Image.alpha_composite(Image.new("RGBA", photo.size, "gray"), photo.convert("RGBA"))
    width, height = (min(side, min(photo.size) * MAX_ASPECT) for side in photo.size)
    left, top = (photo.width - width) // 2, (photo.height - height) // 2
    return photo.crop((left, top, left + width, top + height)).convert("RGB")
