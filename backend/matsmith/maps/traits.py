"""A few numbers by which materials of one kind are alike, and the regions within one material."""

import cv2
import numpy as np
from numpy.typing import NDArray

from matsmith.maps.channels import COLOUR, HEIGHT, METALLIC, NORMAL_XY, ROUGHNESS
from matsmith.maps.resizing import resize
from matsmith.maps.sketching import blur
from matsmith.maps.surface import Map

SIDE = 128
TRAITS = 19
LAB = slice(0, 3)
LAB_UNITS = np.array([40, 12, 14], np.float32)
"""Differences that tell two kinds apart about equally."""
MAX_JOINT_SHARE = 0.45
MIN_PATCH_DISTANCE = 0.3


def traits(channels: Map) -> Map:
    """Mean colour and finish, how much each map varies, and how directed and regular it is.

    Each is scaled to vary by about 1 among materials of one kind.
    """
    small = resize(channels, SIDE, SIDE)
    lab = _lab(small)
    found = [*lab.mean(axis=(0, 1)), *(5 * small[..., n].mean() for n in (ROUGHNESS, METALLIC))]
    for values in (lab[..., :1] / 3, small[..., NORMAL_XY], small[..., ROUGHNESS, None]):
        smooth = blur(values, 1 / SIDE)
        fine, broad = np.abs(values - smooth), smooth - blur(values, 4 / SIDE)
        # The percentile is the grain of the faces, whatever their joints add.
        amounts = (
            np.percentile(fine, 30) + 3e-4,
            fine.std() + fine.mean() + 1e-3,
            broad.std() + 1e-3,
        )
        found += map(np.log, amounts)
    found.append(np.log((lab - blur(lab, 4 / SIDE))[..., 1:].std() + 0.005))
    for plane in (lab[..., 0] / 3, small[..., HEIGHT]):
        down, across = (np.square(np.diff(plane, axis=axis)).mean() for axis in (0, 1))
        found += [5 * abs(down - across) / (down + across + 1e-7), 5 * straightness(plane)]
    return np.array(found, np.float32)


def straightness(plane: Map) -> float:
    """The share of the variance that whole rows and columns explain. Noise has almost none."""
    lines = plane.mean(axis=0).var() + plane.mean(axis=1).var()
    return float(lines / (plane.var() + 1e-12))


def joints(channels: Map) -> Map | None:
    """1 in the grooves between units, if the height has any."""
    height = channels[..., HEIGHT, None]
    low = _split((height - blur(height, 0.04))[..., 0])
    return _feathered(low) if 0 < low.mean() < MAX_JOINT_SHARE else None


def patches(channels: Map, colour: Map) -> Map | None:
    """1 where the material has a second colour, on the side of `colour` in the traits' units."""
    lab = blur(_lab(channels), 0.004)
    mean = lab.mean(axis=(0, 1))
    way = np.linalg.eigh(np.cov(lab.reshape(-1, 3).T))[1][:, -1]
    near = _split((lab @ way) * np.sign((mean - colour) @ way))
    if not 0 < near.mean() < 1:
        return None
    theirs, rest = (lab[part].mean(axis=0) for part in (near, ~near))
    gained = np.linalg.norm(rest - colour) - np.linalg.norm(theirs - colour)
    return _feathered(near) if gained > MIN_PATCH_DISTANCE else None


def _lab(channels: Map) -> Map:
    lab = cv2.cvtColor(np.ascontiguousarray(channels[..., COLOUR]), cv2.COLOR_RGB2Lab)
    return np.asarray(lab, np.float32) / LAB_UNITS


def _split(values: Map) -> NDArray[np.bool]:
    """Those below Otsu's threshold."""
    levels = cv2.normalize(values, values.copy(), 0, 255, cv2.NORM_MINMAX).astype(np.uint8)
    return np.asarray(cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[1] == 0)


def _feathered(region: NDArray[np.bool]) -> Map:
    return blur(region[..., None].astype(np.float32), 0.003)[..., 0].clip(0, 1)
