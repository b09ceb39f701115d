"""Made-up photos of real sets, of mixtures of them and of drawn masonry, with their true maps."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from matsmith.maps.channels import COLOUR, HEIGHT, NORMAL_XY, ROUGHNESS
from matsmith.maps.colour import LUMINANCE, to_linear, to_srgb
from matsmith.maps.surface import Map, fit_depth, normals_from_slopes, normals_from_xy, slopes
from matsmith.training.data.lighting import MARGIN, REFLECTANCE, Light, shade

CROP = 96
SIDE = CROP + 2 * MARGIN
# The shares of photos that are of another set's relief, of drawn masonry, and of a flat print.
MIXED, DRAWN, PRINTED = 0.05, 0.15, 0.03
FROM_ABOVE = 0.9  # The share of lights. Walls are lit so, and people read any picture so.
SUNNY = 0.4  # Relief is harder to read under a sky, and most textures are taken under one.


@dataclass(frozen=True)
class Patch:
    """SIDE pixels square."""

    colour: Map
    slopes: Map
    """To the right and upwards."""
    relief: Map
    """In pixels."""
    roughness: Map

    def deepened(self, factor: float) -> Patch:
        return replace(self, slopes=self.slopes * factor, relief=self.relief * factor)


class Snapshots:
    def __init__(self, tables: list[NDArray[np.uint8]]) -> None:
        """Each table holds the channels of every set, at one size."""
        self.tables = tables
        self.depths, odds = [], []
        for row in tables[-1]:
            normals = normals_from_xy(row[..., NORMAL_XY] / np.float32(127.5) - 1)
            self.depths.append(fit_depth(row[..., HEIGHT] / np.float32(255), normals))
            odds.append(0.04 + min(float(normals[..., :2].std()), 0.15))  # Relief teaches more.
        self.odds = np.array(odds) / sum(odds)

    def take(self, random: Generator) -> tuple[Map, Map]:
        """The photo, colour, normal X and Y and roughness as nine channels, and the light."""
        patch, kind = self._patch(random), random.random()
        if kind < MIXED:
            patch = replace(self._patch(random), colour=patch.colour)
        elif kind < MIXED + DRAWN:
            patch = _masonry(patch, self._patch(random), random)
        elif kind < MIXED + DRAWN + PRINTED:
            patch = patch.deepened(0)
        patch = patch.deepened(random.lognormal(0.05, 0.25))
        inner = np.s_[MARGIN:-MARGIN, MARGIN:-MARGIN]
        colour, roughness = _repaint(patch.colour[inner], random), patch.roughness[inner]
        right, up = np.moveaxis(patch.slopes[inner], 2, 0)
        normals, light = normals_from_slopes(right, up), _light(random)
        lit = shade(colour, normals, roughness, patch.relief, light)
        photo, colour = _develop(lit, colour, random)
        return np.dstack([photo, colour, normals[..., :2], roughness]), light.vector

    def _patch(self, random: Generator) -> Patch:
        number = random.choice(len(self.odds), p=self.odds)
        channels = self.tables[random.integers(len(self.tables))][number]
        angle, zoom = random.integers(4) * np.pi / 2, 1.0
        if random.random() < 0.35:
            angle += random.normal() * random.choice([0.03, 1])
            zoom = random.uniform(0.75, 1.5)
        cos, sin = np.cos(angle), np.sin(angle)
        turn = np.array([[cos, -sin], [sin, cos]]) * [random.choice([-1, 1]), 1]
        to_source = np.column_stack([turn / zoom, random.integers(len(channels), size=2)])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cut = cv2.warpAffine(channels, to_source, (SIDE, SIDE), None, flags, cv2.BORDER_WRAP)
        values = cut.astype(np.float32) / 255
        # Rows run down and slopes up.
        turned = (turn * [[1, -1], [-1, 1]]).astype(np.float32)
        tilts = np.dstack(slopes(normals_from_xy(values[..., NORMAL_XY] * 2 - 1))) @ turned
        relief = values[..., HEIGHT] * float(self.depths[number] * len(channels) * zoom)
        return Patch(values[..., COLOUR], tilts, relief, values[..., ROUGHNESS])


def _masonry(face: Patch, joint: Patch, random: Generator) -> Patch:
    """Bricks, tiles, planks or stones of one set, bedded in another."""
    size = float(np.exp(random.uniform(np.log(10), np.log(60))))
    stones = random.random() < 0.45
    units = _stones(size, random) if stones else _courses(size, random)
    inside = (units == np.roll(units, 1, 0)) & (units == np.roll(units, 1, 1))
    inward = cv2.distanceTransform(inside.astype(np.uint8), cv2.DIST_L2, 5)
    wear = cv2.resize(random.standard_normal((22, 22), np.float32), (SIDE, SIDE))
    inward = cv2.GaussianBlur(inward, (0, 0), 0.3 + size * random.uniform(0, 0.1 * stones + 0.02))
    inward += (wear * random.uniform(0, 0.025) - random.uniform(0.01, 0.11)) * size
    bevel = 1 + size * random.uniform(0, 0.4 if stones else 0.08)
    own = random.standard_normal((units.max() + 1, 5), np.float32)[units]
    depth = (random.uniform(0.3, 1.2) * bevel + random.uniform(0, 0.04) * size) * (
        random.random() > 0.1
    )
    shape = (1 - np.square(1 - (inward / bevel).clip(0, 1))) * (1 + 0.15 * own[..., 4]) * depth
    shape = cv2.GaussianBlur(shape, (0, 0), 0.5)
    share = (inward + 0.5).clip(0, 1)[..., None]
    tones = np.exp((own[..., :1] + 0.25 * own[..., 1:4]) * random.uniform(0, 0.25))
    mortar = joint.colour - joint.colour.mean(axis=(0, 1)) * 0.8 + random.uniform(0.05, 0.65)
    face = face.deepened(random.uniform(0.1, 0.8) * bool(depth))
    down, right = np.gradient(shape)
    return Patch(
        (face.colour * tones * share + mortar * (1 - share)).clip(0.02, 0.95),
        face.slopes + np.dstack([right, -down]),
        face.relief + shape,
        face.roughness * share[..., 0] + 0.9 * (1 - share[..., 0]),
    )


def _courses(size: float, random: Generator) -> NDArray[np.int32]:
    """The number of the unit at each pixel."""
    y, x = np.mgrid[:SIDE, :SIDE] + random.uniform(0, size, (2, 1, 1))
    course = (y // size).astype(np.int32)
    length = size * random.choice([1, 1.5, 2, 3, 3, 8])
    along = (x / length + course * random.choice([0, 0.5, 0.5, 0.37]) % 1).astype(np.int32)
    units = course * (along.max() + 1) + along
    return units.T.copy() if random.random() < 0.2 else units


def _stones(size: float, random: Generator) -> NDArray[np.int32]:
    seeds = np.ones((SIDE, SIDE), np.uint8)
    grid = np.mgrid[0:SIDE:size, 0:SIDE:size].reshape(2, -1)
    rows, columns = (grid + random.uniform(0, size, grid.shape)).astype(int) % SIDE
    seeds[rows, columns] = 0
    return np.asarray(cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5)[1], np.int32)


def _repaint(srgb: Map, random: Generator) -> Map:
    """In linear light. Otherwise the network would know each set by its colour."""
    if random.random() < 0.25:
        srgb = srgb[..., random.permutation(3)]
    mean = srgb.mean(axis=(0, 1))
    tint = np.exp(random.normal(0, 0.15) + random.normal(0, 0.04, 3)).astype(np.float32)
    return to_linear((((srgb - mean) * random.lognormal(0, 0.2) + mean) * tint).clip(0.02, 0.95))


def _light(random: Generator) -> Light:
    spread = 1.2 if random.random() < FROM_ABOVE else np.pi
    sunny = random.random() < SUNNY
    return Light(
        direction=np.pi / 2 + random.uniform(-spread, spread),
        elevation=random.uniform(0.45, 1.2),
        sun=random.uniform(0.4, 0.92) if sunny else max(random.uniform(-0.6, 0.3), 0),
        softness=random.uniform(0.03, 0.25) if sunny else 0.4,
        lean=min(max(random.uniform(-1.2, 1.3), 0), 1),
        blue=random.uniform(0, 0.6),
    )


def _develop(lit: Map, colour: Map, random: Generator) -> tuple[Map, Map]:
    """What a camera makes of the light, and the colour as the same camera would show it."""
    # Cameras deepen their blacks, which takes away some of an even shine.
    lit = lit - REFLECTANCE * max(random.uniform(-0.5, 1), 0) * np.minimum(lit / 0.06, 1)
    pair: Map = np.stack([lit, colour]).astype(np.float32) * random.lognormal(0, 0.25)
    if random.random() < 0.1:
        pair = (pair @ LUMINANCE)[..., None].repeat(3, axis=-1)
    # Less than 1 blurs, as a lens does, and more sharpens, as a phone does.
    sharpness = random.uniform(0.1, 1.3)
    soft = np.stack([cv2.GaussianBlur(each, (0, 0), 0.8) for each in pair])
    pair = to_srgb(soft + (pair - soft) * sharpness)
    pair += (pair * pair * (3 - 2 * pair) - pair) * max(random.uniform(-0.5, 0.6), 0)
    noise = random.standard_normal((CROP, CROP, 1), np.float32) * random.exponential(0.003)
    photo, colour = (pair + noise).clip(0, 1)
    return (photo * 255).round() / 255, colour
