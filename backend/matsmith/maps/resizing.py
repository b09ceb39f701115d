"""Resizing that keeps a tile periodic."""

import cv2
import numpy as np

from matsmith.maps.surface import Map


def resample(plane: Map, width: int, height: int) -> Map:
    """Shrink one channel by area, or enlarge it with a cubic that wraps."""
    rows, columns = plane.shape
    if (columns, rows) == (width, height):
        return plane
    if width <= columns and height <= rows:
        return np.asarray(cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA))
    x, y = columns / width, rows / height
    to_source = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return np.asarray(
        cv2.warpAffine(plane, to_source, (width, height), flags=flags, borderMode=cv2.BORDER_WRAP)
    )


def resize(values: Map, width: int, height: int) -> Map:
    """Resample a map in 0..1, with any number of channels."""
    if values.shape[:2] == (height, width):
        return values
    if values.ndim == 3:
        return np.dstack([resize(plane, width, height) for plane in np.moveaxis(values, 2, 0)])
    return np.clip(resample(values, width, height), 0, 1)
