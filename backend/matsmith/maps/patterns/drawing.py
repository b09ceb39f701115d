"""A layout as pixels, from its polygons or from a sketch. Lengths are in pixels."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from matsmith.contract.errors import InputError
from matsmith.contract.patterns import Layout, Polygon
from matsmith.contract.recipe import Size
from matsmith.maps.masks import distance_to, nearest_of, stretched
from matsmith.maps.resizing import resample
from matsmith.maps.sketching import blur
from matsmith.maps.surface import Map

TRACING_SIDE = 1536
STAIRS = 0.8  # The blur, in pixels at that side, that takes the steps out of a traced edge.
MAX_JOINT_AREA = 0.6  # A sketch with more black than this is of white lines.
MIN_CONTRAST = 0.2
ELONGATED = 1.3
WEAR = (3.0, 0.07), (1.0, 0.05), (0.3, 0.03), (0.1, 0.012)  # Lengths and depths, in joint widths.
MAX_WEAR_CELLS = 1024


@dataclass(frozen=True)
class Outline:
    distance: Map
    """H x W: how far inside a face each pixel is. It is negative in the joints."""
    joint: float
    """The joints' usual width."""

    @property
    def faces(self) -> Map:
        """The share of each pixel that a face covers."""
        return (self.distance + 0.5).clip(0, 1)

    def worn(self, amount: float, seed: int) -> Self:
        """With uneven edges, which a seed puts in the same places at any size."""
        if not amount:
            return self
        (height, width), chance = self.distance.shape, np.random.default_rng(seed)
        distance, joint = self.distance.copy(), self.joint / width
        for length, depth in WEAR:
            columns = int(np.clip(round(1 / (length * joint)), 1, MAX_WEAR_CELLS))
            noise = chance.standard_normal(
                (math.ceil(columns * height / width), columns), np.float32
            )
            if columns < width:
                distance += resample(noise, width, height) * (depth * amount * self.joint)
        return replace(self, distance=distance)


@dataclass(frozen=True)
class Drawing(Outline):
    unit: NDArray[np.int32]
    """H x W: the number of the nearest unit."""
    centres: Map
    """Units x 2, as x and y."""
    grains: Map
    """For each unit, the direction of its length, in radians clockwise from the right."""


def draw_layout(layout: Layout, seed: int, size: Size) -> Drawing:
    width, height = size
    units, joint = layout.units(seed, height / width), layout.joint_width(height / width) * width
    distance = np.full((height, width), -joint - 2, np.float32)
    numbers = np.zeros((height, width), np.int32)
    for number, unit in enumerate(units):
        corners = np.array(unit.cell) * width
        low, high = np.floor(corners.min(axis=0)) - 1, np.ceil(corners.max(axis=0)) + 1
        for columns in _spans(int(low[0]), int(high[0]), width):
            for rows in _spans(int(low[1]), int(high[1]), height):
                inside = _inside(unit.face, width, columns, rows)
                top, left = rows.start % height, columns.start % width
                place = np.s_[top : top + len(rows), left : left + len(columns)]
                np.copyto(numbers[place], number, where=inside > distance[place])
                np.maximum(distance[place], inside, out=distance[place])
    centres = np.array([np.mean(unit.face, axis=0) for unit in units]) * width
    return Drawing(distance, joint, numbers, centres, np.array([unit.grain for unit in units]))


def draw_sketch(sketch: Image.Image, size: Size) -> Drawing:
    """Each connected part of its faces is a unit."""
    faces = sketched_faces(sketch, size)
    edges = outline(faces, size)
    parts = np.asarray(cv2.resize(_parts(faces), size, interpolation=cv2.INTER_NEAREST))
    _, numbers = np.unique(nearest_of(parts, parts > 0), return_inverse=True)
    return Drawing(edges.distance, edges.joint, numbers.astype(np.int32), *_axes(numbers))


def sketched_faces(sketch: Image.Image, shape: Size) -> NDArray[np.bool]:
    """White is the units and black the joints, unless most of it is black."""
    grey = stretched(sketch, tracing_size(shape))
    if np.ptp(grey) < MIN_CONTRAST:
        raise InputError("The sketch is blank. Draw the joints in black on white.")
    black = grey < (grey.min() + grey.max()) / 2
    return black if black.mean() > MAX_JOINT_AREA else ~black


def tracing_size(shape: Size) -> Size:
    width, height = (max(round(side * TRACING_SIDE / max(shape)), 1) for side in shape)
    return width, height


def outline(faces: NDArray[np.bool], size: Size) -> Outline:
    """Of faces that are found at one size, at another."""
    scale = size[0] / faces.shape[1]
    found = np.where(faces, distance_to(~faces) - 0.5, 0.5 - distance_to(faces))
    # The mean distance from a joint's sides is a quarter of its width.
    joint = -4 * float(found[~faces].mean()) * scale
    return Outline(
        resample(blur(found[..., None], STAIRS / faces.shape[1])[..., 0], *size) * scale, joint
    )


def offsets(numbers: NDArray[np.integer], centres: Map) -> tuple[Map, Map]:
    """The shortest way from each pixel's unit's centre to it, as x and y."""
    height, width = numbers.shape
    y, x = np.ogrid[:height, :width]
    return (
        (x + 0.5 - centres[numbers, 0] + width / 2) % width - width / 2,
        (y + 0.5 - centres[numbers, 1] + height / 2) % height - height / 2,
    )


def _spans(start: int, stop: int, side: int) -> list[range]:
    """Cut wherever it crosses the tile's edge."""
    cuts = range((start // side + 1) * side, stop, side)
    return [range(*ends) for ends in pairwise((start, *cuts, stop))]


def _inside(face: Polygon, scale: int, columns: range, rows: range) -> Map:
    x, y = (np.arange(each.start, each.stop, dtype=np.float32) + 0.5 for each in (columns, rows))
    inside = np.full((len(y), len(x)), np.inf, np.float32)
    for a, b in pairwise((*face, face[0])):
        across, down = (a[1] - b[1]) / math.dist(a, b), (b[0] - a[0]) / math.dist(a, b)
        edge = (x - a[0] * scale) * across + ((y - a[1] * scale) * down)[:, None]
        np.minimum(inside, edge, out=inside)
    return inside


def _parts(faces: NDArray[np.bool]) -> NDArray[np.int32]:
    """Connected components, joined across the tile's edges. The joints are 0."""
    count, found = cv2.connectedComponents(faces.astype(np.uint8), connectivity=4)
    parts, names = np.asarray(found, np.int32), np.arange(count, dtype=np.int32)
    facing = np.concatenate([parts[[0, -1]].T, parts[:, [0, -1]]])
    for first, second in np.unique(facing[facing.all(axis=1)], axis=0):
        names[names == names[second]] = names[first]
    return names[parts]


def _axes(numbers: NDArray[np.integer]) -> tuple[Map, Map]:
    """Each unit's centre, as a mean around the tile, and its long axis."""

    def total(values: Map) -> Map:
        weights = np.broadcast_to(values, numbers.shape).ravel()
        return np.asarray(np.bincount(numbers.ravel(), weights), float)

    def middle(places: Map, side: int) -> Map:
        turn = (places + 0.5) * 2 * np.pi / side
        return np.arctan2(total(np.sin(turn)), total(np.cos(turn))) * side / (2 * np.pi)

    height, width = numbers.shape
    rows, columns = np.ogrid[0.0:height, 0.0:width]
    centres = np.stack([middle(columns, width), middle(rows, height)], axis=1)
    x, y = offsets(numbers, centres)
    wider, slant, spread = total(x * x - y * y), total(2 * x * y), total(x * x + y * y)
    long = np.hypot(wider, slant) > spread * (ELONGATED**2 - 1) / (ELONGATED**2 + 1)
    return centres, np.arctan2(slant, wider) / 2 * long
