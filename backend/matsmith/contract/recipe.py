"""Everything that decides a result, with its defaults and validation."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import InitVar, dataclass, field, replace
from enum import StrEnum
from typing import Any, TypeVar

from matsmith.contract import limits
from matsmith.contract.errors import InputError
from matsmith.contract.limits import check_number
from matsmith.contract.models import SAMPLERS, Model, Quality, Sampler

DEFAULT_STRENGTH = 0.5
DEFAULT_DETAIL = 0.1
DEFAULT_GRAIN = 1.0
DEFAULT_AMOUNT = 0.5

Size = tuple[int, int]
Parameter = str | float | bool | Mapping[str, Any] | None
Choice = TypeVar("Choice", bound=StrEnum)


class Role(StrEnum):
    """What an input is to a job."""

    PARENT = "parent"
    PHOTO = "photo"
    MASK = "mask"
    SKETCH = "sketch"
    DRAFT = "draft"
    """The maps to enlarge. A recipe that has them tells, in the rest, how they were made."""


class Refiner(StrEnum):
    BOTH = "both"
    DIFFUSION = "diffusion"
    DETAIL = "detail"


@dataclass(frozen=True)
class Recipe:
    """A request for one material. `None` leaves a setting to the quality or the checkpoint."""

    prompt: str = ""
    seed: int = 0
    quality: str = Quality.DRAFT
    size: Size | None = None
    """Width and height in pixels."""
    steps: int | None = None
    guidance: float | None = None
    negative: str = ""
    """What to steer away from. Only a guided sampler has a pass for it."""
    operation: str = "generate"
    """The name of a module in `matsmith.engine.operations`."""
    parameters: Mapping[str, Parameter] = field(default_factory=dict, hash=False)
    """The operation's own. Its module declares and checks them."""
    inputs: Mapping[Role, str | None] = field(default_factory=dict, hash=False)
    """The SHA-256 of each input's stored pixels, or `None` for the engine to fill in."""
    model: Model | None = None
    detail: float | None = None
    """The diffusion refiner's strength, up to 1. At 0 an enlargement is a plain resize."""
    refiner: str | None = None
    surface: str | None = None
    """What the detail network draws. `None` chooses by region, from the maps and the prompt."""
    grain: float | None = None
    """How much of it: 1 is as much as that surface really has."""
    image: InitVar[str | None] = None
    """Short for `inputs={"photo": ...}`."""
    strength: InitVar[float | None] = None
    """Short for `parameters={"strength": ...}`."""

    def __post_init__(self, image: str | None, strength: float | None) -> None:
        inputs = {**self.inputs, **({} if image is None else {Role.PHOTO: image})}
        self._set(
            quality=choice("quality", Quality, self.quality),
            inputs={choice("input", Role, role): name for role, name in inputs.items()},
            parameters={**self.parameters, **({} if strength is None else {"strength": strength})},
            refiner=None if self.refiner is None else choice("refiner", Refiner, self.refiner),
        )
        check_text("prompt", self.prompt)
        check_text("negative prompt", self.negative)
        check_text("operation", self.operation)
        check_text("surface", self.surface or "")
        for role, name in self.inputs.items():
            if name is not None and not re.fullmatch("[0-9a-f]{64}", str(name)):
                raise InputError(f"A recipe names its {role} by SHA-256, not as {name!r}.")
        if not (self.prompt.strip() or self.inputs or self.operation != Recipe.operation):
            raise InputError(EMPTY_PROMPT)
        if self.negative.strip() and not self.sampler.guided:
            raise InputError(
                f"A negative prompt needs the {Quality.FULL} quality, not {self.quality}."
            )
        check_number("seed", self.seed, 0, limits.MAX_SEED)
        for name, value, low, high in (
            ("step count", self.steps, 1, limits.MAX_STEPS),
            ("guidance", self.guidance, 1.0, limits.MAX_GUIDANCE),
            ("detail", self.detail, 0.0, 1.0),
            ("grain", self.grain, 0.0, limits.MAX_GRAIN),
        ):
            if value is not None:
                check_number(name, value, low, high)
        if self.size is not None:
            self._set(size=check_size(self.size))

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "Recipe":
        """The inverse of `asdict`, after a trip through JSON."""
        model = fields.get("model")
        return cls(**{**fields, "model": Model(**model) if model else None})

    @property
    def sampler(self) -> Sampler:
        return SAMPLERS[Quality(self.quality)]

    @property
    def subject(self) -> str:
        """The prompt of the whole tile, where the recipe's own tells only of a region."""
        origin = self.parameters.get("origin", {"prompt": self.prompt})
        return str(origin.get("prompt", "")) if isinstance(origin, Mapping) else ""

    @property
    def may_diffuse(self) -> bool:
        """Whether enlarging by this recipe can need the model, and not only what is bundled."""
        return self.detail != 0 and self.refiner != Refiner.DETAIL

    def check_condition(self) -> None:
        """For an operation whose other inputs do not say what to draw."""
        if not (self.prompt.strip() or Role.PHOTO in self.inputs):
            raise InputError(EMPTY_PROMPT)

    def variants(self, count: int) -> list["Recipe"]:
        """This recipe and those with the seeds that follow it."""
        check_number("variant count", count, 1, limits.MAX_VARIANTS)
        return [replace(self, seed=(self.seed + n) % (limits.MAX_SEED + 1)) for n in range(count)]

    def _set(self, **values: object) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)


EMPTY_PROMPT = 'The prompt is empty. Describe a material, such as "red brick wall".'


def refining(made: Recipe | None, draft: Size, size: int | Size, **changes: Any) -> Recipe:
    """The recipe that enlarges a draft of that size, which `made` made. `None` changes nothing.

    An earlier enlargement's settings and the draft's model are not carried over.
    """
    fresh: dict[str, Any] = dict.fromkeys(("model", "detail", "refiner", "surface", "grain"))
    given = {name: value for name, value in changes.items() if value is not None}
    inputs = {**(made.inputs if made else {}), Role.DRAFT: None}
    made = made or Recipe(inputs=inputs)
    return replace(made, **fresh | given, size=fit_size(draft, size), inputs=inputs)


def fit_size(draft: Size, size: int | Size) -> Size:
    """A single number is the longer side, and the draft's shape is kept."""
    if not isinstance(size, tuple | list):
        check_number("size", size, limits.MIN_SIDE, limits.MAX_SIDE)
        width, height = (max(round(side * size / max(draft)), limits.MIN_SIDE) for side in draft)
        size = (min(width, size), min(height, size))
    size = check_size(size)
    if size[0] < draft[0] or size[1] < draft[1] or size == draft:
        raise InputError(
            f"The maps are {draft[0]} x {draft[1]}, and {size[0]} x {size[1]} is not larger."
        )
    return size


def check_size(size: Size) -> Size:
    if not isinstance(size, tuple | list) or len(size) != 2:
        raise InputError(f"The size must be a (width, height) pair, not {size!r}.")
    for name, side in zip(("width", "height"), size, strict=True):
        check_number(name, side, limits.MIN_SIDE, limits.MAX_SIDE)
    return size[0], size[1]


def choice(name: str, kind: type[Choice], value: str) -> Choice:
    if value not in tuple(kind):
        *others, last = kind
        raise InputError(f"The {name} must be {', '.join(others)} or {last}, not {value!r}.")
    return kind(value)


def image_hash(data: bytes) -> str:
    """Names a photo by its file, for a caller that has not decoded it."""
    return hashlib.sha256(data).hexdigest()


def parse_size(text: str) -> tuple[int, int]:
    """Read `512` or `1024x512`."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[x\u00d7]\s*(\d{1,9})\s*)?", text, re.IGNORECASE)
    if not match:
        raise InputError(f"The size must look like 512 or 1024x512, not {text!r}.")
    return int(match[1]), int(match[2] or match[1])


def check_text(name: str, text: object) -> None:
    if not isinstance(text, str):
        raise InputError(f"The {name} must be text, not {text!r}.")
    if len(text) > limits.MAX_PROMPT_CHARACTERS:
        raise InputError(f"The {name} is over {limits.MAX_PROMPT_CHARACTERS} characters long.")
    if re.search("[\ud800-\udfff]", text):
        raise InputError(f"The {name} is not valid Unicode text.")
