"""Five maps and what is known about them."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image

from matsmith.contract.adjustments import Adjustments
from matsmith.contract.files import write_files
from matsmith.contract.recipe import Recipe
from matsmith.contract.record import Record, Source, Statistics
from matsmith.maps import surface
from matsmith.maps.colour import to_linear
from matsmith.maps.surface import Map

# The order in which a checkpoint's autoencoder holds the maps.
COLOUR, NORMAL_XY, HEIGHT, ROUGHNESS, METALLIC = slice(0, 3), slice(3, 5), 5, 6, 7
CHANNELS = 8
SAMPLED_SIDE = 512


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
    fitted_depth: float | None = None
    fitted_statistics: Statistics | None = None

    @classmethod
    def from_channels(
        cls,
        channels: Map,
        recipe: Recipe | None = None,
        model: Source | None = None,
        *,
        draft: "Material | None" = None,
    ) -> "Material":
        """Split H x W x 8 decoded channels into maps, and level the normals.

        An enlargement of a `draft` has that draft's lie, depth and statistics, so that it
        takes adjustments in the same way.
        """
        normals = surface.normals_from_xy(channels[..., NORMAL_XY] * 2 - 1)
        normals = normals if draft else surface.level(normals)
        normals *= 0.5
        normals += 0.5
        return cls(
            basecolor=channels[..., COLOUR].copy(),
            normal=normals,
            height=channels[..., HEIGHT].copy(),
            roughness=channels[..., ROUGHNESS].copy(),
            metallic=channels[..., METALLIC].copy(),
            recipe=recipe,
            model=model,
            fitted_depth=draft.depth if draft else None,
            fitted_statistics=draft.statistics if draft else None,
        )

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> "Material":
        """Read a folder of maps: ours, or a set from elsewhere."""
        from matsmith.maps.reading import read_material

        return read_material(Path(folder))

    def channels(self) -> Map:
        """H x W x 8, in the autoencoder's order."""
        return np.dstack(
            [self.basecolor, self.normal[..., :2], self.height, self.roughness, self.metallic]
        )

    def picture(self) -> Image.Image:
        """The base colour, as an image prompt."""
        return Image.fromarray((self.basecolor * 255).astype(np.uint8))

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
        roughness = np.percentile(self.roughness[::step, ::step], (1, 99))
        return Statistics(tuple(colour.mean(axis=0).tolist()), tuple(roughness.tolist()))

    @property
    def digest(self) -> str:
        """How a recipe names these maps."""
        return hashlib.sha256(np.ascontiguousarray(self.channels()).data).hexdigest()

    @property
    def record(self) -> Record:
        midlevel = float(self.height.mean())
        return Record(self.recipe, self.model, *self.size, self.depth, midlevel, self.statistics)

    def save(
        self, folder: str | PathLike[str], name: str | None = None, *, overwrite: bool = False
    ) -> Path:
        """Write the maps, a preview and the record. Returns the record's path."""
        from matsmith.maps.writing import write_material

        return write_material(self, Path(folder), name, overwrite=overwrite)

    def export(
        self,
        folder: str | PathLike[str],
        preset: str,
        name: str | None = None,
        *,
        adjustments: Adjustments | None = None,
        overwrite: bool = False,
    ) -> list[Path]:
        """Write the files of a preset, with the adjustments flattened in. The notes come last."""
        from matsmith.maps.export import export

        name = name or (self.recipe.prompt if self.recipe else "")
        files = export(self, preset, name, adjustments or Adjustments()).files
        return write_files(Path(folder), files, overwrite=overwrite)
