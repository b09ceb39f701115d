"""What directs a draft beside its prompt, as the options of `generate` or a batch's columns."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matsmith.contract.errors import InputError
from matsmith.contract.files import read_photo
from matsmith.contract.patterns import PATTERNS, Layout
from matsmith.contract.recipe import Recipe, Role

if TYPE_CHECKING:
    from matsmith.maps.texture_set import TextureSet

# The options that choose an operation, and the ones that only some of those take.
OPERATIONS = {name: name for name in ("match", "restyle", "redraw", "pattern", "mix")}
OPERATIONS["like"] = "vary"
SETTINGS = {
    "strength": ("match", "like", "restyle"),
    "corners": ("match",),
    "rows": ("pattern",),
    "columns": ("pattern",),
    "joint": ("pattern",),
    "amount": ("mix",),
    "mask": ("redraw", "mix"),
}
NEEDS = {"match": "image", "redraw": "mask"}


@dataclass(frozen=True)
class Directions:
    image: Path | None = None
    match: bool = False
    corners: str | None = None
    like: Path | None = None
    restyle: Path | None = None
    redraw: Path | None = None
    strength: float | None = None
    pattern: str | None = None
    """A pattern's name, or a sketch's file."""
    rows: int | None = None
    columns: int | None = None
    joint: float | None = None
    mix: str | None = None
    amount: float | None = None
    mask: Path | None = None

    def recipe(self, settings: Mapping[str, Any], prefix: str = "") -> Recipe:
        """With the recipe's other fields. In a message, an option's name has the prefix."""
        given = {n: v for n, v in asdict(self).items() if v is not None and v is not False}
        chosen = [name for name in OPERATIONS if name in given]
        if len(chosen) > 1:
            raise InputError(f"Give only one of {prefix}{chosen[0]} and {prefix}{chosen[1]}.")
        for name, owners in (SETTINGS | {n: (other,) for n, other in NEEDS.items()}).items():
            if name in given and given.keys().isdisjoint(owners):
                raise InputError(f"{prefix}{name} needs {' or '.join(prefix + n for n in owners)}.")
        parameters = {name: given[name] for name in SETTINGS if name in given and name != "mask"}
        if self.mix is not None:
            parameters["other"] = self.mix
        if self.pattern is not None and not self._sketch:
            parameters = asdict(Layout.of(self.pattern.casefold(), **parameters))
        return Recipe(
            **settings,
            operation=OPERATIONS[chosen[0]] if chosen else Recipe.operation,
            parameters=parameters,
            inputs=dict.fromkeys(self.files),
        )

    @property
    def files(self) -> dict[Role, Path]:
        files = {
            Role.PHOTO: self.image,
            Role.PARENT: self.like or self.restyle or self.redraw,
            Role.MASK: self.mask,
            Role.SKETCH: self._sketch,
        }
        return {role: file for role, file in files.items() if file}

    @property
    def name(self) -> str:
        """For a material that has no prompt."""
        return next(map(name_of, self.files.values()), "")

    def within(self, folder: Path) -> Directions:
        """With its relative paths taken from that folder."""
        paths: dict[str, Any] = {
            name: folder / value for name, value in asdict(self).items() if isinstance(value, Path)
        }
        pattern = str(folder / self._sketch) if self._sketch else self.pattern
        return replace(self, pattern=pattern, **paths)

    def read(
        self, recipe: Recipe, report: Callable[[str], object]
    ) -> tuple[Recipe, dict[Role, TextureSet | bytes]]:
        """The recipe, with its parent's prompt where that is the default, and its inputs."""
        from matsmith.maps.material import Material

        sources: dict[Role, TextureSet | bytes] = {}
        for role, file in self.files.items():
            if role != Role.PARENT:
                sources[role] = read_photo(file)
                continue
            sources[role] = parent = Material.load(file, report)
            inherits = self.like or (self.redraw and not self.image)
            if inherits and parent.recipe and not recipe.prompt.strip():
                recipe = replace(recipe, prompt=parent.recipe.subject)
        return recipe, sources

    @property
    def _sketch(self) -> Path | None:
        """A bare word is a pattern's name, so that a misspelt one is answered with the list."""
        if not self.pattern or self.pattern.casefold() in PATTERNS:
            return None
        path = Path(self.pattern)
        return path if path.suffix or len(path.parts) > 1 else None


def name_of(source: Path) -> str:
    """Of a folder, or of a file without its extension."""
    return source.resolve().name if source.is_dir() else source.stem
