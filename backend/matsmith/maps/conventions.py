"""Which way a normal map's green and a depth map's white point, told from the maps."""

import numpy as np

from matsmith.maps import surface
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map

JUDGED_SIDE = 512
SURE = 0.05  # A correlation. Unrelated maps of this size stay well below it.


def is_directx(normal: Map, height: Map | None) -> bool | None:
    """`None` where the maps do not tell, as on a flat set."""
    right, up = _slopes(normal)
    if height is not None:
        across, upward = surface.gradient(resize(height, *right.shape[::-1]))
        inverted = _correlation(right, across) < -SURE
        if abs(agreement := _correlation(up, upward)) > SURE:
            return (agreement < 0) != inverted
    # The slopes of any height have equal cross derivatives.
    agreement = _correlation(surface.gradient(right)[1], surface.gradient(up)[0])
    return agreement < 0 if abs(agreement) > SURE else None


def is_inverted(height: Map, normal: Map) -> bool:
    """Whether white is deep. Only red is asked, which is the same in both conventions."""
    right = _slopes(normal)[0]
    return _correlation(right, surface.gradient(resize(height, *right.shape[::-1]))[0]) < -SURE


def _slopes(normal: Map) -> tuple[Map, Map]:
    shrink = min(JUDGED_SIDE / max(normal.shape[:2]), 1)
    rows, columns = (max(round(side * shrink), 1) for side in normal.shape[:2])
    return surface.slopes(surface.normals_from_xy(resize(normal[..., :2], columns, rows) * 2 - 1))


def _correlation(a: Map, b: Map) -> float:
    a, b = a - a.mean(), b - b.mean()
    return float((a * b).mean() / (np.sqrt((a * a).mean() * (b * b).mean()) + 1e-9))
