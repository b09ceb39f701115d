"""The vanishing points of a regular pattern in a photo, from its straight edges.

Lengths are in diagonals of the photo, from its middle. Points are homogeneous and of unit length.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from PIL import Image

from matsmith.maps.surface import Map

# A phone's lenses are 0.6 and 1.8, and cropping lengthens them.
USUAL_FOCAL_LENGTH, FOCAL_LENGTHS = 0.8, np.geomspace(0.35, 3, 64)
SEARCHED_SIDE = 800
MIN_LINE, MAX_LINES = 0.007, 1500
TOLERANCE, END_ERROR = math.radians(1.2), 0.0006
# The length of line that has to meet in the first point, and in the second, beyond chance.
MIN_SUPPORT = 2.0, 0.42
MIN_PEAK = 2.2, 1.8  # And how many times chance that is. Grain and streaks have no such peak.


@dataclass(frozen=True)
class Lines:
    ends: Map
    """N x 2 x 2, the longest first."""

    @classmethod
    def of(cls, photo: Image.Image) -> Lines:
        small = photo.reduce(max(max(photo.size) // (2 * SEARCHED_SIDE), 1)).convert("L")
        small.thumbnail((SEARCHED_SIDE, SEARCHED_SIDE))
        grey = cv2.normalize(np.asarray(small), np.empty(0), 0, 255, cv2.NORM_MINMAX)
        found = cv2.createLineSegmentDetector().detect(grey)[0]
        pixels = np.zeros((0, 2, 2)) if found is None else found.reshape(-1, 2, 2)
        every = cls((pixels + 0.5 - np.array(small.size) / 2) / math.hypot(*small.size))
        count = min((every.lengths > MIN_LINE).sum(), MAX_LINES)
        return cls(every.ends[np.argsort(-every.lengths)[:count]])

    @cached_property
    def lengths(self) -> Map:
        return np.linalg.norm(self.ends[:, 1] - self.ends[:, 0], axis=1)

    @cached_property
    def tolerances(self) -> Map:
        return np.hypot(TOLERANCE, END_ERROR / self.lengths)

    @cached_property
    def equations(self) -> Map:
        ends = np.dstack([self.ends, np.ones((len(self.ends), 2))])
        return np.cross(ends[:, 0], ends[:, 1]) / self.lengths[:, None]

    def misses(self, points: Map) -> Map:
        """For each of P x 3 points, the sine of each line's angle to it, in tolerances."""
        x, y = (points[:, n, None] - self.ends[..., n].mean(axis=1) * points[:, 2:] for n in (0, 1))
        return np.abs(points @ self.equations.T) / (np.sqrt(x * x + y * y) * self.tolerances + 1e-9)

    def crossings(self) -> Map:
        longest = self.equations[:36]
        points = np.cross(longest[:, None], longest)[np.triu_indices(len(longest), 1)]
        return points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)

    def meeting(self, candidates: Map, rank: int, prior: Map) -> Map | None:
        """The best candidate, refined, if enough lines meet there. `prior` is one more equation."""
        # One within the photo is a pattern's own centre.
        outside = np.linalg.norm(candidates[:, :2], axis=1) > 0.5 * np.abs(candidates[:, 2])
        if not outside.any():
            return None
        support = (1 - np.square(self.misses(candidates[outside]))).clip(0) @ self.lengths
        point = candidates[outside][support.argmax()]
        # A pattern such as hexagons has no right angles for the prior to hold it to.
        prior = prior * (abs(prior @ point) < 0.25 * np.linalg.norm(prior))
        for _ in range(5):
            weights = (1 - np.square(self.misses(point[None])[0] / 2)).clip(0) / self.tolerances
            weighted = np.vstack([self.equations * weights[:, None], prior])
            point = np.linalg.eigh(weighted.T @ weighted)[1][:, 0]
        misses = self.misses(point[None])[0]
        met, chance = self.lengths @ (misses < 1), self.lengths @ (np.abs(misses - 3) < 1) / 2
        return point if met - chance > MIN_SUPPORT[rank] and met > MIN_PEAK[rank] * chance else None


def vanishing_points(photo: Image.Image) -> tuple[Map, Map] | None:
    """The surer one first. `None` if the photo shows no regular pattern."""
    lines = Lines.of(photo)
    if (first := lines.meeting(lines.crossings(), 0, np.zeros(3))) is None:
        return None
    lines = Lines(lines.ends[lines.misses(first[None])[0] > 3])
    lens = np.array([1, 1, USUAL_FOCAL_LENGTH])
    level = np.array([-first[1], first[0], 0]) / np.linalg.norm(first[:2])
    # Lines too short to point anywhere in pairs still choose among those at a right angle.
    tilts = np.radians(np.arange(-55, 56))[:, None]
    square = (level * np.cos(tilts) + np.cross(first * lens, level) * np.sin(tilts)) / lens
    candidates = np.vstack([square, lines.crossings()])
    along = np.abs(candidates[:, :2] @ [level[1], -level[0]])
    candidates = candidates[along < 0.7 * np.linalg.norm(candidates[:, :2], axis=1)]
    right_angle = first * lens**2 / (0.004 + 0.15 * abs(first[2]))
    second = lines.meeting(candidates, 1, right_angle)
    return first, level if second is None else second  # As for planks: the least turn.


def directions(first: Map, second: Map) -> tuple[Map, float]:
    """In the camera's space, with the focal length that best sets them at a right angle."""
    scales = np.stack([np.ones_like(FOCAL_LENGTHS)] * 2 + [FOCAL_LENGTHS], axis=1)
    pairs = np.stack([first, second]) * scales[:, None]
    cosines = (pairs[:, 0] * pairs[:, 1]).sum(axis=1) / np.linalg.norm(pairs, axis=2).prod(axis=1)
    # The cap leaves the lens usual where the lines are not at a right angle, as on hexagons.
    doubt = np.minimum(np.square(cosines / 0.02), 4)
    best = (doubt + np.square(np.log(FOCAL_LENGTHS / USUAL_FOCAL_LENGTH))).argmin()
    return pairs[best], float(FOCAL_LENGTHS[best])
