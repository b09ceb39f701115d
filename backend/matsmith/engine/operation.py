"""What an operation declares, and what it is given to work with."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import ClassVar

from PIL import Image

from matsmith.contract.limits import MAX_SIDE, MIN_SIDE, check_number
from matsmith.contract.recipe import DEFAULT_STRENGTH, Recipe, Role, Size
from matsmith.contract.surfaces import Surface
from matsmith.engine.inputs import Inputs
from matsmith.engine.models.networks import Networks
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import TextureSet


@dataclass(frozen=True)
class Plan:
    """One run of the sampler, for every seed of a job."""

    prompt: str
    picture: Image.Image | None = None
    """A second condition, or the only one."""
    start: list[Map] | None = None
    """For each seed, H x W x 8 channels to noise and denoise instead of pure noise."""
    strength: float = 1.0
    """The share of the noise schedule that is run."""
    mask: Map | None = None
    """H x W: 1 where the start may change."""
    stage: str = ""
    """What the progress calls this run, in an operation that has several."""
    other: str | None = None
    """A second prompt."""
    share: float | Map = 0.0
    """How far that holds instead of the first: everywhere, or H x W."""


@dataclass(frozen=True)
class Job:
    prompt: str
    size: Size
    """What the model draws: the wanted shape within its native size."""
    wanted: Size
    """What the result will have."""
    seeds: list[int]
    maps: Mapping[Role, TextureSet]
    pictures: Mapping[Role, Image.Image]
    networks: Networks
    denoise: Callable[[Plan], list[Map]]
    """Gives H x W x 8 channels for each seed."""
    bake: Callable[[TextureSet, Size, int], TextureSet]
    """Enlarges maps to a size, with a seed."""
    surface: Callable[[Map, str], Surface]
    """The kind of material that H x W x 8 channels and their prompt show."""

    @property
    def count(self) -> int:
        return len(self.seeds)

    @property
    def photo(self) -> Image.Image | None:
        return self.pictures.get(Role.PHOTO)


@dataclass(frozen=True)
class Enlargement:
    """The bake of an operation's draft."""

    draft: TextureSet
    """As the artist shows it, so perhaps painted on."""
    recipe: Recipe
    size: Size
    pictures: Mapping[Role, Image.Image]
    """Those of the operation's inputs that came with the bake, if any."""
    networks: Networks
    bake: Callable[..., TextureSet]
    """Enlarges maps. Keywords change the recipe, and an `operation` among them does the work."""
    surface: Callable[[Map, str], Surface]


@dataclass(frozen=True)
class Operation(ABC):
    """Its fields are its parameters, with their defaults."""

    needs: ClassVar[tuple[Role, ...]] = ()
    takes: ClassVar[tuple[Role, ...]] = (Role.PHOTO,)
    """The inputs that it can also do without."""
    uses_model: ClassVar[bool] = True
    """Without, it may not call `denoise`, and no model is read, fetched or named in the record."""
    keeps_resolution: ClassVar[bool] = False
    """Whether its result is as large as its parent, and not only of that shape."""

    def size(self, inputs: Inputs) -> Size | None:
        """For a recipe that gives none. `None` is the model's, in the shape of a parent if any."""
        if not self.keeps_resolution:
            return None
        parent = inputs.maps[Role.PARENT]
        shrink = min(MAX_SIDE / max(parent.size), 1)
        width, height = (max(round(side * shrink), MIN_SIDE) for side in parent.size)
        return width, height

    def settle(self, recipe: Recipe, inputs: Inputs) -> Recipe:
        """The recipe as it is recorded, with the defaults written out."""
        return replace(recipe, parameters=asdict(self), size=recipe.size or self.size(inputs))

    @abstractmethod
    def run(self, job: Job) -> Sequence[Map | TextureSet]:
        """For each seed, H x W x 8 channels, or maps that are kept just as they are.

        Either is baked if it is smaller than the wanted size.
        """

    def enlarge(self, job: Enlargement) -> TextureSet:
        """An operation that knows more of its draft than the pixels can improve on the bake."""
        return job.bake(job.draft)


@dataclass(frozen=True)
class Edit(Operation):
    """One that starts from pixels."""

    strength: float = DEFAULT_STRENGTH
    """How far it may move from them."""

    def __post_init__(self) -> None:
        check_number("strength", self.strength, 0.0, 1.0)
