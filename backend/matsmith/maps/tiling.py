"""Turns a photo into a tile: evenly lit, and seamless."""

import itertools
import math
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from matsmith.contract.limits import MIN_SIDE
from matsmith.contract.recipe import Size
from matsmith.maps.colour import LUMINANCE, to_linear
from matsmith.maps.joining import Join, edges_meet, find_join, overlap_scores
from matsmith.maps.perspective import middle_corners, straighten
from matsmith.maps.surface import Map

PLANNED_SIDE = 384
LIGHT_WIDTH = 0.15  # Changes in brightness wider than this share of a side are taken for lighting.
GAMMA = 2.2
STRETCH_COST = 1.0  # In correlation, for an e-fold change of shape.


@dataclass(frozen=True)
class Tiling:
    """How one photo becomes a tile. It is planned once, and holds at any resolution."""

    gain: Map
    """Evens out the light, in sRGB."""
    across: Join
    down: Join

    @classmethod
    def plan(cls, photo: Image.Image, seed: int = 0) -> Tiling:
        random = np.random.default_rng(seed)
        shrink = min(PLANNED_SIDE / max(photo.size), 1)
        width, height = (max(round(side * shrink), MIN_SIDE) for side in photo.size)
        colour = _resized(photo, (width, height)) / 255
        gain: Map = np.asarray(cv2.resize(_evening_gain(colour), (width, height)), np.float32)
        grey = colour @ LUMINANCE
        colour *= gain[..., None]

        def overlaps(colour: Map, grey: Map) -> dict[float, float]:
            meet = edges_meet(grey) or edges_meet(colour @ LUMINANCE)
            return {0.0: 1.0} if meet else overlap_scores(colour, random)

        wide, tall = overlaps(colour, grey), overlaps(colour.swapaxes(0, 1), grey.T)
        # Unequal overlaps stretch the tile.
        x, y = max(
            itertools.product(wide, tall),
            key=lambda pair: (
                wide[pair[0]]
                + tall[pair[1]]
                - STRETCH_COST * abs(math.log((1 - pair[0]) / (1 - pair[1])))
            ),
        )
        if not x:
            gain = _seamless_gain(gain, grey)
        if not y:
            gain = _seamless_gain(gain.T, grey.T).T.copy()
        across = find_join(colour, x, random)
        joined = across.apply(colour, round(width * (1 - x)))
        return cls(gain, across, find_join(joined.swapaxes(0, 1), y, random))

    @property
    def share(self) -> float:
        """The tile's pixels along a side, for each of the photo's, on the side that loses less."""
        return 1 - min(self.across.overlap, self.down.overlap)

    def tile(self, photo: Image.Image, size: Size) -> Map:
        """H x W x 3, in sRGB."""
        colour = self._spread(photo, size) / 255
        colour *= cv2.resize(self.gain, colour.shape[1::-1])[..., None]
        return self._joined(colour, size).clip(0, 1)

    def lay(self, values: Map, size: Size) -> Map:
        """Any H x W x C map of the photo, cut and joined as the photo is."""
        planes = [self._spread(Image.fromarray(each), size) for each in np.moveaxis(values, 2, 0)]
        return np.dstack([self._joined(plane[..., None], size) for plane in planes])

    def _spread(self, picture: Image.Image, size: Size) -> Map:
        """At the tile's scale exactly, or a draft and its bake would be part of a pixel apart."""
        exact = np.array([self.across.columns(size[0]), self.down.columns(size[1])])
        width, height = (exact + 1e-6).astype(int).tolist()
        right, bottom = (np.minimum([width, height] / exact, 1) * picture.size).tolist()
        return _resized(picture, (width, height), (0, 0, right, bottom))

    def _joined(self, values: Map, size: Size) -> Map:
        joined = self.across.apply(values, size[0]).swapaxes(0, 1)
        return np.ascontiguousarray(self.down.apply(joined, size[1]).swapaxes(0, 1))


def prepare(photo: Image.Image, size: Size) -> Map:
    """The middle of the photo as an sRGB tile of `size`."""
    photo = straighten(photo, middle_corners(photo.size, size), size)
    return Tiling.plan(photo).tile(photo, size)


def _resized(
    picture: Image.Image, size: Size, box: tuple[float, float, float, float] | None = None
) -> Map:
    return np.asarray(picture.resize(size, Image.Resampling.LANCZOS, box, 3), np.float32)


def _evening_gain(srgb: Map) -> Map:
    """Divides by the light: a fitted ramp and vignette, and then broad blotches."""
    small = cv2.resize(to_linear(srgb) @ LUMINANCE, (64, 64), interpolation=cv2.INTER_AREA)
    brightness = np.log(small + 1e-3)
    y, x = np.mgrid[-1:1:64j, -1:1:64j].reshape(2, -1)
    terms = np.stack([x**0, x, y, x * x, x * y, y * y], axis=1)
    trend = (terms @ np.linalg.lstsq(terms, brightness.ravel())[0]).reshape(64, 64)
    light = trend + cv2.GaussianBlur(brightness - trend, (0, 0), 64 * LIGHT_WIDTH)
    return np.exp((light.mean() - light) / GAMMA).astype(np.float32)


def _seamless_gain(gain: Map, grey: Map) -> Map:
    """Made to wrap if it would part the left and right edges, which no join will mend."""
    before, after = (np.abs(each[:, 0] - each[:, -1]).mean() for each in (grey, grey * gain))
    ramp = np.linspace(-0.5, 0.5, gain.shape[1], dtype=np.float32)
    step = gain[:, :1] / gain[:, -1:]
    return gain if after < before else gain * step**ramp
