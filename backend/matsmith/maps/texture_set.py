"""Five maps, any extras, and what is known about them."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from matsmith.contract.models import Model
from matsmith.contract.recipe import Recipe
from matsmith.contract.record import ALL_MAPS, EXTRAS, MAPS, Record, Statistics
from matsmith.maps import surface
from matsmith.maps.channels import COLOUR, HEIGHT, METALLIC, NORMAL_XY, ROUGHNESS
from matsmith.maps.colour import to_linear
from matsmith.maps.surface import Map

SAMPLED_SIDE = 512
STORED_BITS = dict.fromkeys(ALL_MAPS, 8) | {"height": 16}

Pixels = NDArray[Any]
"""Unsigned, of 8 or 16 bits."""


def to_pixels(plane: Map, bits: int) -> Pixels:
    """One channel, clamped and rounded as a file holds it."""
    depth = cv2.CV_8U if bits == 8 else cv2.CV_16U
    return np.asarray(cv2.addWeighted(plane, 2**bits - 1, plane, 0, 0, dtype=depth))


def from_pixels(pixels: Pixels) -> Map:
    return pixels.astype(np.float32) / np.float32(np.iinfo(pixels.dtype.name).max)


@dataclass(frozen=True, eq=False)
class TextureSet:
    """float32 maps in 0..1: H x W x 3 for base colour (sRGB) and normal (OpenGL), else H x W."""

    basecolor: Map
    normal: Map
    height: Map
    roughness: Map
    metallic: Map
    recipe: Recipe | None = None
    fitted_depth: float | None = None
    fitted_statistics: Statistics | None = None
    extras: Mapping[str, Map] = field(default_factory=dict)
    """Any of opacity and occlusion, H x W, and emission, H x W x 3 (sRGB)."""
    photo: Image.Image | None = None
    """The part of a photo that these maps were matched to. Their bake takes its pixels."""

    @classmethod
    def of(cls, maps: TextureSet) -> Self:
        return cls(*(getattr(maps, each.name) for each in fields(maps)))

    @classmethod
    def from_channels(cls, channels: Map, recipe: Recipe | None = None) -> Self:
        """Split H x W x 8 decoded channels into maps, and level the normals."""
        normals = surface.level(surface.normals_from_xy(channels[..., NORMAL_XY] * 2 - 1))
        return cls(
            basecolor=channels[..., COLOUR].copy("K"),
            normal=normals * 0.5 + 0.5,
            height=channels[..., HEIGHT].copy(),
            roughness=channels[..., ROUGHNESS].copy(),
            metallic=channels[..., METALLIC].copy(),
            recipe=recipe,
        )

    @classmethod
    def empty(cls, width: int, height: int) -> Self:
        """For `planes` to be filled in. Each channel is contiguous."""
        colour, normal = (np.moveaxis(np.empty((3, height, width), np.float32), 0, 2) for _ in "cn")
        relief, roughness, metallic = np.empty((3, height, width), np.float32)
        return cls(colour, normal, relief, roughness, metallic)

    @property
    def maps(self) -> dict[str, Map]:
        """The five maps and then the extras, by role."""
        extras = {role: self.extras[role] for role in EXTRAS if role in self.extras}
        return {role: getattr(self, role) for role in MAPS} | extras

    def with_maps(self, maps: Mapping[str, Map]) -> Self:
        """A copy in which these roles, extras or not, have these maps."""
        five: dict[str, Any] = {role: maps[role] for role in MAPS if role in maps}
        extras = {role: maps[role] for role in EXTRAS if role in maps}
        return replace(self, **five, extras={**self.extras, **extras})

    def planes(self) -> list[Map]:
        """Views of the eight channels, in the autoencoder's order."""
        vectors = [*np.moveaxis(self.basecolor, 2, 0), *np.moveaxis(self.normal, 2, 0)[:2]]
        return [*vectors, self.height, self.roughness, self.metallic]

    def channels(self) -> Map:
        """H x W x 8, in the autoencoder's order."""
        return np.dstack(self.planes())

    def picture(self) -> Image.Image:
        """The base colour, as an image prompt."""
        return Image.fromarray((self.basecolor * 255).astype(np.uint8))

    def as_stored(self) -> Self:
        """As saving and reading it would leave it. A job starts from this, so files replay it."""
        rounded = {}
        for name, values in self.maps.items():
            pixels = to_pixels(values.reshape(len(values), -1), STORED_BITS[name])
            rounded[name] = from_pixels(pixels).reshape(values.shape)
        rounded["normal"] = surface.complete_normal_map(rounded["normal"][..., :2])
        fitted = replace(self, fitted_depth=self.depth, fitted_statistics=self.statistics)
        return fitted.with_maps(rounded)

    @property
    def model(self) -> Model | None:
        return self.recipe.model if self.recipe else None

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.height.shape[1], self.height.shape[0]

    @cached_property
    def depth(self) -> float:
        """The distance from height 0 to height 1, in tile widths."""
        if self.fitted_depth is not None:
            return self.fitted_depth
        return surface.fit_depth(self.height, self.normal * 2 - 1)

    @cached_property
    def statistics(self) -> Statistics:
        if self.fitted_statistics:
            return self.fitted_statistics
        step = max(self.size) // SAMPLED_SIDE | 1  # Odd, so that it falls in with no grid.
        colour = to_linear(self.basecolor[::step, ::step]).reshape(-1, 3).astype(np.float64)
        red, green, blue = colour.mean(axis=0).tolist()
        low, high = np.percentile(self.roughness[::step, ::step], (1, 99)).tolist()
        return Statistics((red, green, blue), (low, high))

    @cached_property
    def digest(self) -> str:
        """How a recipe names these maps: the SHA-256 of their size and their stored pixels."""
        digest = hashlib.sha256(repr(self.size).encode())
        for name, values in (self.maps | {"normal": self.normal[..., :2]}).items():
            if name in EXTRAS:
                digest.update(name.encode())
            digest.update(to_pixels(values.reshape(len(values), -1), STORED_BITS[name]).data)
        return digest.hexdigest()

    @property
    def midlevel(self) -> float:
        return float(self.height.mean())

    @property
    def record(self) -> Record:
        return Record(self.recipe, *self.size, self.depth, self.midlevel, self.statistics)
