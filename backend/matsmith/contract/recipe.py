"""Everything that decides a result, with its defaults and validation."""

import hashlib
import re
from dataclasses import dataclass, replace
from typing import Literal, get_args

from matsmith.contract import limits
from matsmith.contract.errors import InputError

Quality = Literal["draft", "fine", "full"]
QUALITY_STEPS: dict[Quality, int] = {"draft": 4, "fine": 16, "full": 50}
Operation = Literal["generate", "vary", "restyle", "match"]
DEFAULT_STRENGTH = 0.5
DEFAULT_MODEL = "stablematerials"
STARTER_MODEL = "starter"
DEFAULT_DETAIL = 0.1


@dataclass(frozen=True)
class Recipe:
    """A request for one material. `None` leaves a setting to the quality or the checkpoint."""

    prompt: str = ""
    seed: int = 0
    quality: Quality = "draft"
    size: tuple[int, int] | None = None
    """Width and height in pixels."""
    steps: int | None = None
    guidance: float | None = None
    negative: str = ""
    """What to steer away from. Only the `full` quality has a pass for it."""
    image: str | None = None
    """The SHA-256 of the image prompt's file. The file itself travels beside the recipe."""
    detail: float | None = None
    """The refiner's strength above the native size, from 0 (a plain resize) to 1."""
    source: str | None = None
    """The SHA-256 of the maps that were refined, where the result began as stored maps."""
    operation: Operation = "generate"
    """`vary` and `restyle` start from a parent's maps, and `match` from the image's layout."""
    strength: float | None = None
    """How far an operation may move from where it starts, from 0 to 1."""
    parent: str | None = None
    """The SHA-256 of the parent's maps, which travel beside the recipe."""

    def __post_init__(self) -> None:
        _check_text("prompt", self.prompt)
        _check_text("negative prompt", self.negative)
        if self.image is not None and not re.fullmatch("[0-9a-f]{64}", str(self.image)):
            raise InputError("A recipe names its image by SHA-256; use image_hash(data).")
        self._check_operation()
        if not (
            self.prompt.strip() or self.image or self.source or self.operation in ("vary", "match")
        ):
            raise InputError('The prompt is empty. Describe a material, such as "red brick wall".')
        if self.quality not in tuple(QUALITY_STEPS):
            raise InputError(f"The quality must be draft, fine or full, not {self.quality!r}.")
        if self.negative.strip() and self.quality != "full":
            raise InputError(f"A negative prompt needs the full quality, not {self.quality}.")
        check_number("seed", self.seed, 0, limits.MAX_SEED)
        if self.steps is not None:
            check_number("step count", self.steps, 1, limits.MAX_STEPS)
        if self.guidance is not None:
            check_number("guidance", self.guidance, 1.0, limits.MAX_GUIDANCE)
        if self.detail is not None:
            check_number("detail", self.detail, 0.0, 1.0)
        if self.size is not None:
            if not isinstance(self.size, tuple | list) or len(self.size) != 2:
                raise InputError(f"The size must be a (width, height) pair, not {self.size!r}.")
            for name, side in zip(("width", "height"), self.size, strict=True):
                check_number(name, side, limits.MIN_SIDE, limits.MAX_SIDE)
            object.__setattr__(self, "size", tuple(self.size))

    def _check_operation(self) -> None:
        if self.operation not in get_args(Operation):
            raise InputError(
                f"The operation must be generate, vary, restyle or match, not {self.operation!r}."
            )
        if self.strength is not None:
            if self.operation == "generate":
                raise InputError("A strength needs maps to vary or restyle, or a photo to match.")
            check_number("strength", self.strength, 0.0, 1.0)

    def variants(self, count: int) -> list["Recipe"]:
        """This recipe and those with the seeds that follow it."""
        check_number("variant count", count, 1, limits.MAX_VARIANTS)
        return [replace(self, seed=(self.seed + n) % (limits.MAX_SEED + 1)) for n in range(count)]


def check_number(name: str, value: object, low: float, high: float) -> None:
    """Refuse a value outside the bounds. Whole bounds ask for a whole number."""
    whole = isinstance(low, int)
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float)
        or (whole and isinstance(value, float))
        or not low <= value <= high
    ):
        kind = "a whole number" if whole else "a number"
        raise InputError(f"The {name} must be {kind} from {low} to {high}, not {value!r}.")


def image_hash(data: bytes) -> str:
    """How a recipe names the file of its image prompt."""
    return hashlib.sha256(data).hexdigest()


def parse_size(text: str) -> tuple[int, int]:
    """Read `512` or `1024x512`."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[x\u00d7]\s*(\d{1,9})\s*)?", text, re.IGNORECASE)
    if not match:
        raise InputError(f"The size must look like 512 or 1024x512, not {text!r}.")
    return int(match[1]), int(match[2] or match[1])


def _check_text(name: str, text: object) -> None:
    if not isinstance(text, str):
        raise InputError(f"The {name} must be text, not {text!r}.")
    if len(text) > limits.MAX_PROMPT_CHARACTERS:
        raise InputError(f"The {name} is over {limits.MAX_PROMPT_CHARACTERS} characters long.")
    if re.search("[\ud800-\udfff]", text):
        raise InputError(f"The {name} is not valid Unicode text.")
