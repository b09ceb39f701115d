"""Five maps and what is known about them."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np

from matsmith.contract.recipe import Recipe
from matsmith.contract.record import Record, Source
from matsmith.maps import surface
from matsmith.maps.surface import Map

# The order in which a checkpoint's autoencoder holds the maps.
COLOUR, NORMAL_XY, HEIGHT, ROUGHNESS, METALLIC = slice(0, 3), slice(3, 5), 5, 6, 7
CHANNELS = 8


@dataclass(frozen=True, eq=False)
class Material:
    """float32 maps in 0..1: H x W x 3 for base colour (sRGB) and normal (OpenGL), else H x W."""

    basecolor: Map
    normal: Map
    height: Map
    roughness: Map
    metallic: Map
    recipe: Recipe | None = None
    model: Source | None = None

    @classmethod
    def from_channels(
        cls, channels: Map, recipe: Recipe | None = None, model: Source | None = None
    ) -> "Material":
        """Split H x W x 8 decoded channels into maps, and level the normals."""
        normals = surface.level(surface.normals_from_xy(channels[..., NORMAL_XY] * 2 - 1))
        return cls(
            basecolor=channels[..., COLOUR].copy(),
            normal=normals * 0.5 + 0.5,
            height=channels[..., HEIGHT].copy(),
            roughness=channels[..., ROUGHNESS].copy(),
            metallic=channels[..., METALLIC].copy(),
            recipe=recipe,
            model=model,
        )

    def channels(self) -> Map:
        """H x W x 8, in the autoencoder's order."""
        return np.dstack(
            [self.basecolor, self.normal[..., :2], self.height, self.roughness, self.metallic]
        )

    @cached_property
    def depth(self) -> float:
        """The distance from height 0 to height 1, in tile widths."""
        return surface.fit_depth(self.height, self.normal * 2 - 1)

    @property
    def record(self) -> Record:
        rows, columns = self.height.shape
        midlevel = float(self.height.mean())
        return Record(self.recipe, self.model, columns, rows, self.depth, midlevel)

    def save(
        self, folder: str | PathLike[str], name: str | None = None, *, overwrite: bool = False
    ) -> Path:
        """Write the maps, a preview and the record. Returns the record's path."""
        from matsmith.maps.writing import write_material

        return write_material(self, Path(folder), name, overwrite=overwrite)
