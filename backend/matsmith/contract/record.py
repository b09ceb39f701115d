"""What is stored with a material's maps, in a folder and in a .blend."""

import json
from dataclasses import asdict, dataclass

from matsmith.contract.errors import InputError
from matsmith.contract.recipe import Recipe

FORMAT = 1
MAPS = ("basecolor", "normal", "height", "roughness", "metallic")

Colour = tuple[float, float, float]


@dataclass(frozen=True)
class Source:
    """The checkpoint that made a material."""

    name: str
    revision: str


@dataclass(frozen=True)
class Statistics:
    """What adjustments are fitted to."""

    colour: Colour
    """The mean base colour, in linear sRGB."""
    roughness: tuple[float, float]
    """The 1st and the 99th percentile."""


@dataclass(frozen=True)
class Record:
    recipe: Recipe | None
    model: Source | None
    width: int
    height: int
    depth: float
    """The distance from height 0 to height 1, in tile widths."""
    midlevel: float
    """The mean height, which displacement leaves in place."""
    statistics: Statistics

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=2, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Record":
        try:
            fields = json.loads(text)
            if fields.pop("format") > FORMAT:
                raise InputError("This recipe is from a newer Matsmith. Update to read it.")
            recipe, model = fields.pop("recipe"), fields.pop("model")
            statistics = {name: tuple(row) for name, row in fields.pop("statistics").items()}
            return cls(
                None if recipe is None else Recipe(**recipe),
                None if model is None else Source(**model),
                **fields,
                statistics=Statistics(**statistics),
            )
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(f"This is not a Matsmith recipe: {error}") from error
