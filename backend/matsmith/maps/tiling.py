"""Turns a photo into a base colour: evenly lit, and seamless."""

import cv2
import numpy as np
from PIL import Image, ImageOps

from matsmith.maps.colour import LUMINANCE, to_linear, to_srgb
from matsmith.maps.surface import Map

LIGHT_WIDTH = 0.1  # Changes in brightness wider than this share of a side are taken for lighting.
EDGE_SHARE = 0.1  # Of a side, at each end: what is repainted to close the seam.
MAX_CUT_SHARE = 0.3
# A pattern that correlates this well with itself is cut to whole repeats.
MIN_REGULARITY = 0.7


def prepare(photo: Image.Image, size: tuple[int, int]) -> Map:
    """The middle of the photo as an sRGB tile of `size`."""
    fitted = ImageOps.fit(photo, (2 * size[0], 2 * size[1]), Image.Resampling.LANCZOS)
    colour = even_light(np.asarray(fitted, np.float32) / 255)
    for _ in range(2):
        colour = cut_to_repeats(colour).swapaxes(0, 1)
    colour = np.asarray(cv2.resize(colour, size, interpolation=cv2.INTER_AREA))
    for _ in range(2):
        colour = close_seam(colour).swapaxes(0, 1)
    return colour.clip(0, 1)


def even_light(srgb: Map) -> Map:
    """Divide by the light: a fitted ramp and vignette, and then broad blotches."""
    linear = to_linear(srgb)
    small = cv2.resize(linear @ LUMINANCE, (64, 64), interpolation=cv2.INTER_AREA)
    brightness = np.log(small + 1e-3)
    y, x = np.mgrid[-1:1:64j, -1:1:64j].reshape(2, -1)
    terms = np.stack([x**0, x, y, x * x, x * y, y * y], axis=1)
    trend = (terms @ np.linalg.lstsq(terms, brightness.ravel())[0]).reshape(64, 64)
    light = trend + cv2.GaussianBlur(brightness - trend, (0, 0), 64 * LIGHT_WIDTH)
    gain = cv2.resize(np.exp(light.mean() - light).astype(np.float32), srgb.shape[1::-1])
    return to_srgb(linear * gain[..., None])


def cut_to_repeats(colour: Map) -> Map:
    """Trim rows from both ends of a regular pattern, so that its courses meet across the wrap."""
    rows = len(colour)
    grey = colour @ LUMINANCE
    # Whole rows' means show courses even where every brick is different.
    profile = grey.mean(axis=1) - grey.mean()
    if profile.std() < 0.25 * grey.std() or profile.std() < 1e-3:
        return colour

    def likeness(lag: int) -> float:
        head, tail = profile[:-lag], profile[lag:]
        return float(head @ tail / (np.linalg.norm(head) * np.linalg.norm(tail) + 1e-9))

    lags = range(round(rows * (1 - MAX_CUT_SHARE)), round(rows * 0.9))
    best = max(lags, key=likeness)
    if likeness(best) < MIN_REGULARITY or _is_whole(profile):
        return colour
    start = (rows - best) // 2
    return colour[start : start + best]


def _is_whole(profile: Map) -> bool:
    """Whether a whole number of repeats is there already: their power falls in one frequency."""
    fine = np.abs(np.fft.rfft(profile, 16 * len(profile)))[32:]
    return bool((int(fine.argmax()) + 1) % 16 <= 2)


def close_seam(colour: Map) -> Map:
    """Lay the strip from inside that fits best over the top and bottom edges."""
    rows = len(colour)
    reach = max(round(rows * EDGE_SHARE), 2)
    band = np.arange(-reach, reach)
    weight = edge_weight(rows)[band, None, None]
    seam = colour[band]
    centre = min(
        range(reach, rows - reach),
        key=lambda row: float((np.square(colour[band + row] - seam) * (1.2 - weight)).mean()),
    )
    strip = colour[band + centre]
    # A cross-fade dulls whatever the two do not share; the gain restores that variance.
    mean = seam.mean(axis=(0, 1))
    unshared = min(np.square(strip - seam).mean() / (2 * np.square(seam - mean).mean() + 1e-9), 1)
    gain = 1 / np.sqrt(1 - 2 * weight * (1 - weight) * unshared)
    closed = colour.copy()
    closed[band] = (strip * weight + seam * (1 - weight) - mean) * gain + mean
    return closed


def edge_weight(length: int) -> Map:
    """1 at both ends, falling to 0 within the edge's share."""
    inward = np.minimum(np.arange(length), np.arange(length)[::-1]) / max(length * EDGE_SHARE, 2)
    return ((0.9 - inward) / 0.5).clip(0, 1).astype(np.float32)
