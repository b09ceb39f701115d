"""A texture set that can read, save and export itself."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from matsmith.contract.adjustments import Adjustments
from matsmith.contract.files import write_files
from matsmith.contract.set_files import gather_set
from matsmith.maps.export import export
from matsmith.maps.io.reading import read_set
from matsmith.maps.io.writing import write_material
from matsmith.maps.texture_set import TextureSet


class Material(TextureSet):
    @classmethod
    def load(
        cls, folder: str | PathLike[str], report: Callable[[str], object] = lambda _: None
    ) -> Material:
        """Read a folder of maps, a zip, or the set that one map belongs to.

        For a set from elsewhere, `report` is told line by line which file became which map.
        """
        reading = read_set(gather_set(Path(folder)))
        for line in [] if reading.maps.recipe else reading.report:
            report(line)
        return cls.of(reading.maps)

    def save(
        self, folder: str | PathLike[str], name: str | None = None, *, overwrite: bool = False
    ) -> Path:
        """Write the maps, a preview and the record. Returns the record's path."""
        return write_material(self, Path(folder), self._name(name), overwrite=overwrite)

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
        files = export(self, preset, self._name(name), adjustments or Adjustments()).files
        return write_files(Path(folder), files, overwrite=overwrite)

    def _name(self, name: str | None) -> str:
        return name or (self.recipe.prompt if self.recipe else "")
