"""The layouts of the Pattern operation, as polygons that the panel and the worker both draw.

Lengths are in tile widths, from the top left corner, with y downwards. A tile is 1 wide and
`aspect` high.
"""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise, product

from matsmith.contract import limits
from matsmith.contract.errors import InputError
from matsmith.contract.limits import check_number

Point = tuple[float, float]
Polygon = tuple[Point, ...]

PLANK_SPREAD = 0.45  # How far a plank's length strays from the mean, as a share of it.
STAGGER_TRIES = 12


@dataclass(frozen=True)
class Unit:
    """One brick, tile or plank. It may cross the tile's edge, and then goes on at the other."""

    cell: Polygon
    """Convex and clockwise, out to the middle of its joints. The cells cover the tile once."""
    face: Polygon
    """The cell less its joints."""
    grain: float
    """The direction of its length, in radians clockwise from the right."""


@dataclass(frozen=True)
class Layout:
    """A pattern with counts that tile. `Layout.of` fills in the defaults."""

    pattern: str
    rows: int
    columns: int
    joint: float
    """The joint's width, as a share of a unit's shorter side with its joint."""

    def __post_init__(self) -> None:
        kind = _kind(self.pattern)
        check_number("row count", self.rows, 1, limits.MAX_UNITS)
        check_number("column count", self.columns, 1, limits.MAX_UNITS)
        check_number("joint", self.joint, limits.MIN_JOINT, limits.MAX_JOINT)
        if not kind.tiles(self.rows, self.columns):
            rows, columns = nearest_counts(self.pattern, self.rows, self.columns)
            raise InputError(
                f"{kind.label} cannot tile with {_counts(self.rows, self.columns)}: it needs "
                f"{kind.rule}. The nearest that can is {_counts(rows, columns)}."
            )

    @classmethod
    def of(
        cls,
        pattern: str,
        rows: int | None = None,
        columns: int | None = None,
        joint: float | None = None,
    ) -> "Layout":
        """A count that is left out follows the other, so that the units keep their shape."""
        kind = _kind(pattern)
        for name, count in (("row count", rows), ("column count", columns)):
            if count is not None:
                check_number(name, count, 1, limits.MAX_UNITS)
        scale = rows / kind.rows if rows else columns / kind.columns if columns else 1
        wanted = rows or kind.rows * scale, columns or kind.columns * scale
        choices = list(product([rows] if rows else _COUNTS, [columns] if columns else _COUNTS))
        tiling = [counts for counts in choices if kind.tiles(*counts)]
        counts = min(tiling or choices, key=lambda each: math.dist(each, wanted))
        return cls(pattern, *counts, kind.joint if joint is None else joint)

    def units(self, seed: int = 0, aspect: float = 1.0) -> list[Unit]:
        """The seed moves only the ends of planks."""
        inset = self.joint_width(aspect) / 2
        return [Unit(cell, _inset(cell, inset), grain) for cell, grain in self._cells(seed, aspect)]

    def joint_width(self, aspect: float = 1.0) -> float:
        return self.joint * min(
            _extent(cell, math.atan2(b[0] - a[0], a[1] - b[1]))
            for cell, _ in self._cells(0, aspect)
            for a, b in _edges(cell)
        )

    def unit_length(self, aspect: float = 1.0) -> float:
        """Without the joint: the mean for planks, and across the flats for a hexagon."""
        faces = [unit.face for unit in self.units(0, aspect)]
        if self.pattern == "hexagon":
            return _extent(faces[0], 0)
        return sum(max(math.dist(*edge) for edge in _edges(face)) for face in faces) / len(faces)

    def tile_size(self, unit_length: float, aspect: float = 1.0) -> float:
        """The tile's width at which a unit has that real length, in the same measure."""
        return unit_length / self.unit_length(aspect)

    def _cells(self, seed: int, aspect: float) -> "Cells":
        kind, grid = PATTERNS[self.pattern], Grid(self.rows, self.columns, aspect, seed)
        across, down = kind.shift(grid)
        for cell, grain in kind.cells(grid):
            yield tuple((x + across, y + down) for x, y in cell), grain


def nearest_counts(pattern: str, rows: int, columns: int) -> tuple[int, int]:
    """The rows and columns that tile, and differ least. A tie goes to the larger."""
    tiling = (each for each in product(_COUNTS, _COUNTS) if PATTERNS[pattern].tiles(*each))
    return min(tiling, key=lambda each: math.dist(each, (rows, columns)))


@dataclass(frozen=True)
class Grid:
    rows: int
    columns: int
    aspect: float
    seed: int

    @property
    def step(self) -> Point:
        return 1 / self.columns, self.aspect / self.rows

    def places(self) -> Iterator[tuple[int, int]]:
        return product(range(self.rows), range(self.columns))


Cells = Iterator[tuple[Polygon, float]]


def _box(left: float, top: float, width: float, height: float) -> tuple[Polygon, float]:
    right, bottom = left + width, top + height
    corners = (left, top), (right, top), (right, bottom), (left, bottom)
    return corners, 0.0 if width > height - 1e-9 else math.pi / 2


def _stack(grid: Grid, offset: float = 0.0) -> Cells:
    width, height = grid.step
    for row, column in grid.places():
        yield _box((column + row % 2 * offset) * width, row * height, width, height)


def _running(grid: Grid) -> Cells:
    return _stack(grid, 0.5)


def _herringbone(grid: Grid) -> Cells:
    """Columns of rectangles at 45 degrees, each ending against the side of the next column's."""
    run, drop = grid.step
    for row, column in grid.places():
        x, y, half = column * run, row * drop, drop / 2
        if column % 2 == 0:
            cell = (
                (x, y),
                (x + run, y + run),
                (x + run - half, y + run + half),
                (x - half, y + half),
            )
        else:
            y += half
            cell = (
                (x - half, y + run),
                (x + run - half, y),
                (x + run, y + half),
                (x, y + run + half),
            )
        yield cell, math.pi / 4 * (1 if (column % 2 == 0) == (run > half) else -1)


def _chevron(grid: Grid) -> Cells:
    run, drop = grid.step
    for row, column in grid.places():
        rise = -run if column % 2 else run
        x, y = column * run, row * drop + column % 2 * run
        cell = (x, y), (x + run, y + rise), (x + run, y + rise + drop), (x, y + drop)
        yield cell, math.copysign(math.pi / 4, rise)


def _basket(grid: Grid) -> Cells:
    """A chequerboard of `columns` blocks each way, whose slats lie across and down in turn."""
    slats, width, height = grid.rows // grid.columns, 1 / grid.columns, grid.aspect / grid.columns
    for row, column, slat in product(range(grid.columns), range(grid.columns), range(slats)):
        if (row + column) % 2:
            yield _box((column + slat / slats) * width, row * height, width / slats, height)
        else:
            yield _box(column * width, (row + slat / slats) * height, width, height / slats)


def _hexagon(grid: Grid) -> Cells:
    width, height = grid.step
    corners = (0, -2), (1, -1), (1, 1), (0, 2), (-1, 1), (-1, -1)
    for row, column in grid.places():
        x, y = (column + row % 2 / 2) * width, row * height
        yield (
            tuple((x + across * width / 2, y + down * height / 3) for across, down in corners),
            0.0,
        )


def _planks(grid: Grid) -> Cells:
    """Each row takes, of a few random ones, the ends that lie furthest from its neighbours'."""
    chance, height = random.Random(grid.seed), grid.step[1]

    def ends() -> list[float]:
        lengths = [1 + PLANK_SPREAD * (2 * chance.random() - 1) for _ in range(grid.columns)]
        return list(accumulate((each / sum(lengths) for each in lengths), initial=chance.random()))

    def stagger(own: list[float], others: list[float]) -> float:
        return min((abs((a - b + 0.5) % 1 - 0.5) for a in own for b in others), default=0)

    laid: list[list[float]] = []
    for row in range(grid.rows):
        beside = laid[-1:] + (laid[:1] if row == grid.rows - 1 else [])
        others = [end for each in beside for end in each]
        laid.append(max((ends() for _ in range(STAGGER_TRIES)), key=lambda e: stagger(e, others)))
        for left, right in pairwise(laid[-1]):
            yield _box(left, row * height, right - left, height)[0], 0.0


def _half_slat(grid: Grid) -> Point:
    return 0.5 / grid.rows, grid.step[1] / 2


def _sideways(grid: Grid) -> Point:
    return grid.step[0] / 4, 0


@dataclass(frozen=True)
class Kind:
    """A pattern, with defaults that give its usual units their true shape in a square tile."""

    label: str
    cells: Callable[[Grid], Cells]
    rows: int
    columns: int
    joint: float
    rule: str = ""
    tiles: Callable[[int, int], bool] = lambda rows, columns: True
    shift: Callable[[Grid], Point] = lambda grid: (grid.step[0] / 4, grid.step[1] / 2)
    """Keeps joints off the tile's edges, where any filter that does not wrap would show them."""


_EVEN_ROWS = "an even number of rows", lambda rows, _: rows % 2 == 0
_EVEN_COLUMNS = "an even number of columns", lambda _, columns: columns % 2 == 0
_WHOLE_BLOCKS = (
    "an even number of columns, and two or more times as many rows",
    lambda rows, columns: columns % 2 == 0 and rows % columns == 0 and rows > columns,
)
PATTERNS = {
    # A brick of 215 x 65 mm with a joint of 10.
    "running": Kind("Running bond", _running, 12, 4, 0.133, *_EVEN_ROWS),
    "stack": Kind("Stack bond", _stack, 6, 3, 0.08),
    "herringbone": Kind("Herringbone", _herringbone, 8, 4, 0.08, *_EVEN_COLUMNS),
    "chevron": Kind("Chevron", _chevron, 8, 4, 0.08, *_EVEN_COLUMNS),
    "basket": Kind("Basket weave", _basket, 8, 4, 0.08, *_WHOLE_BLOCKS, _half_slat),
    "hexagon": Kind("Hexagon", _hexagon, 8, 7, 0.08, *_EVEN_ROWS, _sideways),
    "planks": Kind("Planks", _planks, 8, 2, 0.06),
}
_COUNTS = range(limits.MAX_UNITS, 0, -1)


def _kind(pattern: str) -> Kind:
    if pattern not in tuple(PATTERNS):
        raise InputError(f"The pattern must be one of {', '.join(PATTERNS)}, not {pattern!r}.")
    return PATTERNS[pattern]


def _counts(rows: int, columns: int) -> str:
    return f"{rows} row{'s' * (rows != 1)} and {columns} column{'s' * (columns != 1)}"


def _edges(polygon: Polygon) -> Iterator[tuple[Point, Point]]:
    return pairwise((*polygon, polygon[0]))


def _extent(polygon: Polygon, angle: float) -> float:
    along = [x * math.cos(angle) + y * math.sin(angle) for x, y in polygon]
    return max(along) - min(along)


def _inset(polygon: Polygon, distance: float) -> Polygon:
    """Each corner moves to where its two edges meet, once both have moved inwards."""
    normals = [
        ((a[1] - b[1]) / math.dist(a, b), (b[0] - a[0]) / math.dist(a, b))
        for a, b in _edges(polygon)
    ]
    corners = []
    for (x, y), (ax, ay), (bx, by) in zip(polygon, normals[-1:] + normals, normals, strict=False):
        reach = distance / (1 + ax * bx + ay * by)
        corners.append((x + (ax + bx) * reach, y + (ay + by) * reach))
    return tuple(corners)
