"""Photos as cameras and editors save them."""

import io
import struct

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms

from matsmith import MatsmithError
from matsmith.maps.photos import decode_photo

QUARTERS = np.array([[(200, 40, 40), (40, 160, 60)], [(50, 60, 190), (128, 128, 128)]], np.uint8)
PICTURE = Image.fromarray(QUARTERS.repeat(32, 0).repeat(48, 1))
GREY = PICTURE.convert("L")


def saved(image, format="PNG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def quarters(image):
    assert image.size == PICTURE.size
    return np.asarray(image.convert("RGB"), int)[16::32, 24::48]


def on_its_side():
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(PICTURE.rotate(90, expand=True), "JPEG", exif=exif, quality=95)


def from_an_iphone():
    """On its side, with the turn that rights it in the container and again in the EXIF."""
    exif = Image.Exif()
    exif[0x0112] = 6
    heif = pillow_heif.from_pillow(PICTURE.rotate(90, expand=True))
    heif.save(file := io.BytesIO(), exif=exif.tobytes(), quality=95)
    return file.getvalue()


def in_other_primaries():
    """Its profile says that its first channel is blue and its last red."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    table = 132 + 12 * struct.unpack_from(">I", profile, 128)[0]
    tags = profile[:table].replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ")
    swapped = Image.merge("RGB", PICTURE.split()[::-1])
    icc = tags.replace(b"????", b"bXYZ") + profile[table:]
    return saved(swapped, "JPEG", icc_profile=icc, quality=95)


FILES = {
    "EXIF rotation": (on_its_side(), PICTURE),
    "HEIC": (from_an_iphone(), PICTURE),
    "colour profile": (in_other_primaries(), PICTURE),
    "damaged profile": (saved(PICTURE, icc_profile=b"nonsense"), PICTURE),
    "palette": (saved(PICTURE.quantize(4)), PICTURE),
    "CMYK JPEG": (saved(PICTURE.convert("CMYK"), "JPEG", quality=95), PICTURE),
    "CMYK TIFF": (saved(PICTURE.convert("CMYK"), "TIFF"), PICTURE),
    "alpha": (saved(PICTURE.convert("RGBA")), PICTURE),
    "WebP": (saved(PICTURE, "WEBP", quality=95), PICTURE),
    "16-bit": (cv2.imencode(".png", np.asarray(PICTURE, "u2")[..., ::-1] * 257)[1], PICTURE),
    "grey": (saved(GREY, "JPEG"), GREY),
    "grey and alpha": (saved(GREY.convert("LA")), GREY),
    "16-bit grey": (saved(Image.fromarray(np.asarray(GREY, "u2") * 257)), GREY),
    "float grey": (saved(Image.fromarray(np.asarray(GREY, "f4") / 255), "TIFF"), GREY),
}


@pytest.mark.parametrize("name", FILES)
def test_it_reads_as_the_plain_file_does(name):
    data, plain = FILES[name]
    np.testing.assert_allclose(quarters(decode_photo(bytes(data))), quarters(plain), atol=4)


def test_what_is_transparent_takes_the_colour_of_the_rest():
    cut_out = PICTURE.convert("RGBA")
    cut_out.putalpha(GREY.point(lambda level: 255 * (level == GREY.getpixel((0, 0)))))
    assert (quarters(decode_photo(saved(cut_out))) == QUARTERS[0, 0]).all()
    cut_out.putalpha(0)
    with pytest.raises(MatsmithError, match="transparent"):
        decode_photo(saved(cut_out))


@pytest.mark.parametrize(
    "data",
    [b"", b"%!PS-Adobe-3.0", on_its_side()[:700], saved(PICTURE)[:90], from_an_iphone()[:-60]],
    ids=["empty", "PostScript", "JPEG", "PNG", "HEIC"],
)
def test_a_broken_file_is_named_as_such(data):
    with pytest.raises(MatsmithError, match="damaged"):
        decode_photo(data)
