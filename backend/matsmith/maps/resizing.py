"""Resizing that keeps a tile periodic."""

import cv2
import numpy as np

from matsmith.maps.surface import Map


def resize(values: Map, width: int, height: int) -> Map:
    """Shrink by area or enlarge with a cubic that wraps. Takes any number of channels."""
    rows, columns = values.shape[:2]
    if (columns, rows) == (width, height):
        return values
    if values.ndim == 3:
        return np.dstack([resize(plane, width, height) for plane in np.moveaxis(values, 2, 0)])
    if width <= columns and height <= rows:
        resized = cv2.resize(values, (width, height), interpolation=cv2.INTER_AREA)
    else:
        x, y = columns / width, rows / height
        to_source = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2]])
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        resized = cv2.warpAffine(
            values, to_source, (width, height), flags=flags, borderMode=cv2.BORDER_WRAP
        )
    return np.clip(resized, 0, 1, dtype=np.float32)
