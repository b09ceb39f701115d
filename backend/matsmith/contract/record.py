"""What is stored with a material's maps, in a folder and in a .blend."""

import json
from dataclasses import asdict, dataclass

from matsmith.contract.errors import InputError
from matsmith.contract.migrations import FORMAT, migrate
from matsmith.contract.models import Model
from matsmith.contract.recipe import Recipe

MAPS = ("basecolor", "normal", "height", "roughness", "metallic")
EXTRAS = ("opacity", "occlusion", "emission")
"""The maps that a set from elsewhere may have too. No model makes them."""
ALL_MAPS = (*MAPS, *EXTRAS)
SRGB_MAPS = ("basecolor", "emission")

Colour = tuple[float, float, float]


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
    width: int
    height: int
    depth: float
    """The distance from height 0 to height 1, in tile widths."""
    midlevel: float
    """The mean height, which displacement leaves in place."""
    statistics: Statistics

    @property
    def model(self) -> Model | None:
        return self.recipe.model if self.recipe else None

    def to_json(self) -> str:
        fields = asdict(self)
        model = fields["recipe"].pop("model") if self.recipe else None
        stored = {"format": FORMAT, "recipe": None, "model": model} | fields
        return json.dumps(stored, indent=2, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Record":
        try:
            fields = migrate(json.loads(text))
            recipe, model = fields.pop("recipe"), fields.pop("model")
            statistics = {name: tuple(row) for name, row in fields.pop("statistics").items()}
            return cls(
                None if recipe is None else Recipe.from_fields(recipe | {"model": model}),
                **fields,
                statistics=Statistics(**statistics),
            )
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(f"This is not a Matsmith recipe: {error}") from error
