"""Hides a tile's repeat by reading it from other places, in the way that its pattern allows."""

import math
from dataclasses import dataclass

from ..patterns import Courses, Irregular, Lattice
from .graph import Graph, Operand, Value

HEX_SIDE = 0.42  # Tiles.
JOINT_SHARE = 0.16  # Of a course's height: how far from a joint the tile's own pixels fade out.
UNIT_SHADE = 0.12
MAX_STRETCH = 0.3  # A course that differs more in height lends no units.


@dataclass(frozen=True)
class Read:
    vector: Value
    weight: Operand = 1
    turn: Operand = 0
    """Of the texture on the sheet, anticlockwise."""
    shade: Operand = 1


def hexagon(
    graph: Graph, vector: Value, aspect: Value, pattern: Irregular | Lattice, read: int
) -> Read:
    """One of hex tiling's three reads (Mikkelsen, 2022).

    Each read has its own grid of hexagons, and jumps only on their edges, where it has no weight.
    So no engine sees a jump, in its mipmaps or in its displacement.
    """
    period, shape = (math.sqrt(3) * HEX_SIDE, 3 * HEX_SIDE, 1), graph.vector(1, aspect, 0)
    cell = (vector * shape + (0, read * HEX_SIDE, 0)) / period
    first, second = cell.round(), cell.floor() + (0.5, 0.5, 0)  # noqa: RUF005
    nearer = ((cell - second) * period).length() < ((cell - first) * period).length()
    centre = first.towards(second, nearer)
    offset = (cell - centre) * period
    distance = abs(offset)
    edge = (distance @ (1, 0, 0)).max(distance @ (0.5, math.sqrt(3) / 2, 0))
    weight = edge.do("MULTIPLY_ADD", -2 / period[0], 1).max(0)
    random = graph.random(centre + (0, 0, read))  # noqa: RUF005
    if isinstance(pattern, Lattice):
        i, j, _ = (random * 16).floor().xyz()
        return Read(vector + i * (*pattern.first, 0) + j * (*pattern.second, 0), weight)
    if not pattern.turns:
        return Read(offset / shape + random, weight)
    turn = random.xyz()[2] * math.tau
    return Read(offset.turned(-turn) / shape + random, weight, turn)


def unit(graph: Graph, vector: Value, pattern: Courses) -> Read:
    """Each brick or plank shows another one of the tile's. Its weight is 0 on the joints."""
    along, across = vector.xyz()[:2][:: -1 if pattern.upright else 1]
    start, columns = pattern.joints[0], pattern.columns
    tile, place = (across - start).floor(), (across - start).do("FRACT")
    low, high, phase = _course_at(graph, place, pattern)
    length = (along - phase) * columns
    random = graph.random(graph.vector(length.floor(), tile, (low * 64 + 0.013).floor()))
    course, column, shade = random.xyz()
    other = _course_at(graph, course, pattern)
    fits = abs((other[1] - other[0]) / (high - low) - 1) < MAX_STRETCH
    other_low, other_high, other_phase = (
        own.towards(theirs, fits) for own, theirs in zip((low, high, phase), other, strict=True)
    )
    x, y = length.do("FRACT"), (place - low) / (high - low)
    source = (
        ((column * columns).floor() + x) / columns + other_phase,
        other_low.towards(other_high, y) + start,
    )
    from_end = x.min(x.complement()) / (high - low) / columns
    weight = (y.min(y.complement()).min(from_end) / JOINT_SHARE).clamp()
    return Read(
        graph.vector(*source[:: -1 if pattern.upright else 1]),
        weight,
        shade=shade.do("MULTIPLY_ADD", 2 * UNIT_SHADE, 1 - UNIT_SHADE),
    )


def _course_at(graph: Graph, place: Value, pattern: Courses) -> list[Value]:
    """The joints below and above a place in the tile, and where that course has a head joint."""
    found = graph.node("ShaderNodeValToRGB", place)["Color"]
    ramp, lows = found.socket.node.color_ramp, [j - pattern.joints[0] for j in pattern.joints]
    ramp.interpolation = "CONSTANT"
    ramp.elements.remove(ramp.elements[1])
    for low, high, phase in zip(lows, [*lows[1:], 1], pattern.phases, strict=True):
        stop = ramp.elements.new(low) if low else ramp.elements[0]
        stop.color = low, high, phase, 1
    return found.xyz()
