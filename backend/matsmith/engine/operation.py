"""What an operation declares, and what it is given to work with."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from PIL import Image

from matsmith.contract.limits import check_number
from matsmith.contract.recipe import DEFAULT_STRENGTH, Role, Size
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


@dataclass(frozen=True)
class Job:
    prompt: str
    size: Size
    count: int
    maps: Mapping[Role, TextureSet]
    pictures: Mapping[Role, Image.Image]
    denoise: Callable[[Plan], list[Map]]
    """Gives H x W x 8 channels for each of the `count` seeds."""

    @property
    def photo(self) -> Image.Image | None:
        return self.pictures.get(Role.PHOTO)


@dataclass(frozen=True)
class Operation(ABC):
    """Its fields are its parameters, with their defaults."""

    needs: ClassVar[tuple[Role, ...]] = ()
    takes: ClassVar[tuple[Role, ...]] = (Role.PHOTO,)
    """The inputs that it can also do without."""

    @abstractmethod
    def run(self, job: Job) -> list[Map]:
        """H x W x 8 channels for each seed."""


@dataclass(frozen=True)
class Edit(Operation):
    """One that starts from pixels."""

    strength: float = DEFAULT_STRENGTH
    """How far it may move from them."""

    def __post_init__(self) -> None:
        check_number("strength", self.strength, 0.0, 1.0)
