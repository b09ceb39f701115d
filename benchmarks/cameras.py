"""Photos of a wall that a tile covers, taken at an angle."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from matsmith.maps.perspective import UNIT_SQUARE


@dataclass(frozen=True)
class Camera:
    """It looks at the middle of the tile from (0, 0) to (1, 1). Angles are in degrees."""

    size: tuple[int, int]
    yaw: float = 0
    pitch: float = 0
    roll: float = 0
    lens: float = 0.8
    """In diagonals of the photo."""
    fill: float = 0.7
    """The share of the photo's shorter side that the tile would take from straight on."""

    @property
    def homography(self) -> np.ndarray:
        focal = self.lens * math.hypot(*self.size)
        turn = cv2.Rodrigues(np.radians([self.pitch, self.yaw, self.roll]))[0][:, :2]
        place = [0, 0, focal / (self.fill * min(self.size))] - turn.sum(axis=1) / 2
        inner = np.array([[focal, 0, self.size[0] / 2], [0, focal, self.size[1] / 2], [0, 0, 1]])
        return inner @ np.column_stack([turn, place])

    def corners(self, width: float = 1, height: float = 1) -> np.ndarray:
        """In the photo, of a rectangle in the tile's middle."""
        on_wall = (UNIT_SQUARE - 0.5) * [width, height] + 0.5
        return cv2.perspectiveTransform(on_wall[None], self.homography)[0]

    def shoot(self, tile: np.ndarray) -> Image.Image:
        """Of 8-bit pixels."""
        rows, columns = tile.shape[:2]
        to_wall = np.array([[1 / columns, 0, 0.5 / columns], [0, 1 / rows, 0.5 / rows], [0, 0, 1]])
        to_photo = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]]) @ self.homography @ to_wall
        pixels = cv2.warpPerspective(
            tile, to_photo, self.size, None, cv2.INTER_CUBIC, cv2.BORDER_WRAP
        )
        return Image.fromarray(pixels).convert("RGB")

    def skew(self, corners: np.ndarray) -> tuple[float, float]:
        """Of what the corners mark on the wall: the most degrees that a side is off the wall's
        axes, and its width over its height.
        """
        on_wall = cv2.perspectiveTransform(corners[None], np.linalg.inv(self.homography))[0]
        sides = np.roll(on_wall, -1, axis=0) - on_wall
        off = (np.degrees(np.arctan2(sides[:, 1], sides[:, 0])) + 45) % 90 - 45
        lengths = np.linalg.norm(sides, axis=1)
        return float(np.abs(off).max()), float(lengths[::2].sum() / lengths[1::2].sum())
