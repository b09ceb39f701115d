"""The four corners of a surface in a photo: `X,Y,X,Y,X,Y,X,Y`, clockwise from the top left."""

import math
from collections.abc import Iterable, Sequence

from matsmith.contract.errors import InputError

Point = tuple[float, float]
MIN_EDGE = 16  # In pixels.
MAX_ASPECT = 8


def parse_corners(text: object) -> list[Point]:
    """In pixels from the photo's top left."""
    try:
        numbers = [float(part) for part in str(text).split(",")]
    except ValueError:
        numbers = []
    if len(numbers) != 8 or not all(map(math.isfinite, numbers)):
        raise InputError(f"The corners must be eight numbers, as X,Y,X,Y,X,Y,X,Y, not {text!r}.")
    corners = list(zip(numbers[::2], numbers[1::2], strict=True))
    check_shape(corners)
    return corners


def format_corners(corners: Iterable[Sequence[float]]) -> str:
    return ",".join(f"{round(value, 1) + 0:.7g}" for corner in corners for value in corner)


def check_shape(corners: Sequence[Point]) -> None:
    edges = [(b[0] - a[0], b[1] - a[1]) for a, b in _neighbours(corners)]
    lengths = [math.hypot(*edge) for edge in edges]
    if min(lengths) < MIN_EDGE:
        raise InputError(f"The corners are in pixels, and must be at least {MIN_EDGE} apart.")
    # The sine of each turn. Y runs down, so a clockwise one is positive.
    turns = [
        (a[0] * b[1] - a[1] * b[0]) / math.hypot(*a) / math.hypot(*b) for a, b in _neighbours(edges)
    ]
    if min(turns) < 0.1:
        raise InputError("The corners must go clockwise round a shape with no dent or flat corner.")
    if max(lengths) > MAX_ASPECT * min(lengths):
        raise InputError(f"No side between the corners may be over {MAX_ASPECT} times another.")


def check_inside(corners: Sequence[Point], size: tuple[int, int]) -> None:
    for x, y in corners:
        if not (0 <= x <= size[0] and 0 <= y <= size[1]):
            raise InputError(
                f"The corner {x:g},{y:g} is outside the photo, which is {size[0]} x {size[1]}."
            )


def _neighbours(points: Sequence[Point]) -> Iterable[tuple[Point, Point]]:
    return zip(points, [*points[1:], points[0]], strict=True)
