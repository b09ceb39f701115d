"""Between sRGB and linear light."""

import numpy as np

from matsmith.contract import adjustments
from matsmith.maps.surface import Map

LUMINANCE = np.array(adjustments.LUMINANCE, np.float32)


def to_linear(srgb: Map) -> Map:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: Map) -> Map:
    """Clamped to 0..1."""
    linear = linear.clip(0, 1)
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
