"""The bounds of a request. Anything outside them is refused before work starts."""

from matsmith.contract.errors import InputError

MAX_SEED = 2**31 - 1  # Blender's integer fields are 32-bit and signed.
MAX_PROMPT_CHARACTERS = 2000
MIN_SIDE = 64
MAX_SIDE = 8192
MAX_STEPS = 200
MAX_GUIDANCE = 30.0
MAX_GRAIN = 3.0
MAX_VARIANTS = 64
MAX_UNITS = 48  # Rows or columns of a pattern.
MIN_JOINT, MAX_JOINT = 0.01, 0.4
MAX_IMAGE_PIXELS = 150_000_000
MAX_IMAGE_BYTES = 500_000_000
MAX_NORMAL_STRENGTH = 10.0
MIN_LENGTH, MAX_LENGTH = 0.0001, 100_000.0  # Of a tile, in metres.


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
