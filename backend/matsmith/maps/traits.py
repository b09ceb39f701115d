"""A few numbers by which materials of one kind are alike, and the regions within one material."""

import cv2
import numpy as np
from numpy.typing import NDArray

from matsmith.maps.channels import COLOUR, HEIGHT, METALLIC, NORMAL_XY, ROUGHNESS
from matsmith.maps.resizing import resize
from matsmith.maps.sketching import blur
from matsmith.maps.surface import Map

SIDE = 128
TRAITS = 12
LAB = slice(0, 3)
LAB_UNITS = np.array([40, 12, 14], np.float32)
"""Differences that tell two kinds apart about equally."""
MAX_JOINT_SHARE = 0.4
# The share of the variance that a split must explain. Halving a bell curve explains 0.64.
MIN_JOINT_SPLIT, MIN_PATCH_DISTANCE = 0.66, 0.5


def traits(channels: Map) -> Map:
    """Mean colour and finish, and the strength, sparseness and direction of colour and relief."""
    small = resize(channels, SIDE, SIDE)
    lab = _lab(small)
    found = [
        *lab.mean(axis=(0, 1)),
        4 * small[..., ROUGHNESS].mean(),
        3 * small[..., METALLIC].mean(),
    ]
    for values in (lab[..., :1] / 3, small[..., NORMAL_XY]):
        smooth = blur(values, 1.5 / SIDE)
        for band in (values - smooth, smooth - blur(values, 6 / SIDE)):
            found.append(np.log(band.std() + 0.002))
        found.append(np.log((np.abs(band).mean() + 1e-3) / (band.std() + 1e-3)) * 4)
    down, across = (np.square(np.diff(lab[..., 0], axis=axis)).mean() for axis in (0, 1))
    found.append(2 * abs(down - across) / (down + across + 1e-6))
    return np.array(found, np.float32)


def joints(channels: Map) -> Map | None:
    """1 in the grooves between units, if the height has any."""
    height = channels[..., HEIGHT, None]
    relief = (height - blur(height, 0.04))[..., 0]
    low = _split(relief)
    if not 0 < low.mean() < MAX_JOINT_SHARE:
        return None
    explained = low.mean() * (1 - low.mean()) * (relief[low].mean() - relief[~low].mean()) ** 2
    return _feathered(low) if explained > MIN_JOINT_SPLIT * relief.var() else None


def patches(channels: Map, colour: Map) -> Map | None:
    """1 where the material has a second colour, on the side of `colour`, given as its traits are."""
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
