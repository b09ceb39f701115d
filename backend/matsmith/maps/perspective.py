"""Straightening a photo of a plane by four corners, and proposing them.

Corners are 4 x 2: X and Y in pixels from the photo's top left, clockwise from the top left one.
"""

import math

import cv2
import numpy as np
from PIL import Image

from matsmith.contract.limits import MAX_SIDE
from matsmith.contract.recipe import Size
from matsmith.maps.joining import tiles
from matsmith.maps.surface import Map
from matsmith.maps.vanishing import directions, vanishing_points

UNIT_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)
LARGEST_SIDE = 1.5 * MAX_SIDE  # The joins take some.
ASPECT_DOUBT = 1.15  # An unknown lens leaves a rectangle's shape about this unsure.
MIN_CONVERGENCE, MIN_ROLL, MAX_ROLL = 0.03, math.radians(0.5), math.radians(12)


def straighten(photo: Image.Image, corners: Map, shape: Size) -> Image.Image:
    """The rectangle that the corners show, from straight on, with the pixels of its near side.

    It is stretched to `shape` if it has nearly that, and otherwise its middle is taken.
    """
    left, top, right, bottom = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1)
    wanted = shape[0] / shape[1]
    aspect = true_aspect(corners, photo.size, wanted)
    part = (UNIT_SQUARE - 0.5) * [min(wanted / aspect, 1), min(aspect / wanted, 1)] + 0.5
    height = max(left, right, top / aspect, bottom / aspect) * min(aspect / wanted, 1)
    height = min(height, LARGEST_SIDE / max(wanted, 1))
    size = max(round(height * wanted), 1), max(round(height), 1)
    # OpenCV counts from the middle of the first pixel.
    to_photo = _homography(UNIT_SQUARE, corners - 0.5) @ _homography(UNIT_SQUARE * size - 0.5, part)
    x, y = to_photo[:2, 2].round().astype(int).tolist()
    if np.allclose(to_photo, [(1, 0, x), (0, 1, y), (0, 0, 1)], atol=1e-6):
        return photo.crop((x, y, x + size[0], y + size[1]))
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    pixels = cv2.warpPerspective(np.asarray(photo), to_photo, size, None, flags, cv2.BORDER_REFLECT)
    return Image.fromarray(pixels)


def true_aspect(corners: Map, size: Size, likely: float = 1.0) -> float:
    """The width over the height of the rectangle that a camera sees so, or `likely` if near it."""
    centred = (corners - np.array(size) / 2) / math.hypot(*size)
    across, down, _ = _homography(UNIT_SQUARE, centred).T
    across, down = directions(across, down)[0]
    aspect = float(np.linalg.norm(across) / np.linalg.norm(down))
    return likely if abs(math.log(aspect / likely)) < math.log(ASPECT_DOUBT) else aspect


def propose_corners(photo: Image.Image) -> Map | None:
    """The largest square of a regular pattern that was shot at an angle, or else `None`."""
    if tiles(photo) or (points := vanishing_points(photo)) is None:
        return None
    first, second = points
    roll = abs((math.atan2(first[1], first[0]) + np.pi / 4) % (np.pi / 2) - np.pi / 4)
    convergence = max(abs(point[2]) / np.linalg.norm(point[:2]) for point in points)
    if convergence < MIN_CONVERGENCE and not MIN_ROLL < roll < MAX_ROLL:
        return None
    half = np.array(photo.size) / 2 / math.hypot(*photo.size)
    square = _largest_square(_plane(first, second), half)
    return None if square is None else (square + half) * math.hypot(*photo.size)


def middle_corners(size: Size, shape: Size) -> Map:
    """Of as much of a photo as has that shape."""
    sides = (np.array(shape) * min(size[0] / shape[0], size[1] / shape[1])).round().clip(1)
    return (size - sides) // 2 + UNIT_SQUARE * sides


def _homography(source: Map, target: Map) -> Map:
    return np.asarray(cv2.getPerspectiveTransform(source.astype("f4"), target.astype("f4")))


def _plane(first: Map, second: Map) -> Map:
    """The homography from the plane to the photo, turned as little as lays the lines true."""
    both, focal_length = directions(first, second)
    one, two = both / np.linalg.norm(both, axis=1, keepdims=True)
    if abs(one @ two) > 0.25:
        two = (two - one * (one @ two)) / math.sqrt(1 - (one @ two) ** 2)
    two *= np.sign(one[0] * two[1] - one[1] * two[0])
    angles = np.arange(8) * np.pi / 4
    rights = np.outer(np.cos(angles), one) + np.outer(np.sin(angles), two)
    downs = np.outer(-np.sin(angles), one) + np.outer(np.cos(angles), two)
    # Lines are more often upright than diagonal.
    turn = (rights[:, 0] + downs[:, 1] - 0.25 * (np.arange(8) % 2)).argmax()
    return np.column_stack([rights[turn], downs[turn], (0, 0, 1)]) * [[1], [1], [1 / focal_length]]


def _largest_square(plane: Map, half: Map) -> Map | None:
    """Of those on the plane that the photo holds, the one that covers most of it."""

    def seen(centres: Map, sides: Map) -> tuple[Map, Map]:
        squares = centres[:, None] + (UNIT_SQUARE - 0.5) * sides[:, None, None]
        points = squares @ plane[:, :2].T + plane[:, 2]
        return points[..., :2] / points[..., 2:], points[..., 2]

    grid = np.mgrid[-0.6:0.6:41j, -0.6:0.6:41j].reshape(2, -1).T * half
    rays = np.column_stack([grid, np.ones(len(grid))]) @ np.linalg.inv(plane).T
    centres, sides = rays[:, :2] / rays[:, 2:], np.zeros(len(grid))
    for step in 2.0 ** -np.arange(-1, 12):
        corners, depths = seen(centres, sides + step)
        fits = (np.abs(corners) <= half).all(axis=(1, 2))
        # Further than this, the far side would be a blur.
        sides += step * (fits & (depths.max(axis=1) < 2.5 * depths.min(axis=1)))
    corners = seen(centres, sides)[0]
    areas = np.array([cv2.contourArea(each.astype("f4")) for each in corners])
    return corners[areas.argmax()] if areas.max() > 0.4 * half.min() ** 2 else None
