"""From a surface to a flat sheet at its real size: by its UVs, or by the way that it faces."""

import math
from dataclasses import dataclass

from ... import versions
from . import spaces
from .graph import Graph, Operand, Value

FLAT = 0.02  # A normal's part that is smaller than this is taken for none: about a degree.
SECTOR = math.tau / 8
# Degrees above the horizon at which a curved surface stops being a wall, and becomes a top.
WALL_ENDS, TOP_BEGINS = 30, 55
# Each read changes its view at another angle, so that the others cover its seam.
BIASES = (0.01, -0.16, 0.18)
SECTOR_SHIFT = 0.618  # Tiles. Without it every side of a column would show the same strip.


@dataclass(frozen=True)
class Sheet:
    point: Value
    """In scene units."""
    right: Value
    up: Value
    """The world directions in which the point's X and Y grow."""
    weight: Operand = 1
    """Falls to 0 where the sheet has a seam."""

    def towards(self, other: "Sheet", share: Value) -> "Sheet":
        weight = self.weight.towards(1, share) if isinstance(self.weight, Value) else 1
        pairs = ((self.point, other.point), (self.right, other.right), (self.up, other.up))
        point, right, up = (ours.towards(theirs, share) for ours, theirs in pairs)
        return Sheet(point, right, up, weight)


@dataclass(frozen=True)
class Space:
    """The one that the tiles stand still in."""

    position: Value
    normal: Value
    axes: list[Value]
    """In the world."""

    def to_world(self, direction: Value) -> Value:
        x, y, z = (axis * part for axis, part in zip(self.axes, direction.xyz(), strict=True))
        return x + y + z


def uv_axis(graph: Graph, *colour: float) -> Value:
    """A Normal Map node with a constant colour gives an axis of the UVs' frame."""
    value = graph.node("ShaderNodeNormalMap", Color=(*colour, 1))[0]
    versions.shade_from_undisplaced(value.socket.node)
    return value * spaces.facing(graph)


def by_uvs(graph: Graph, normal: Value, lengths: Value, *, curved: bool) -> Sheet:
    """The sheet's point is the scene units in one UV unit."""
    # Cycles scales a normal map's slopes by the object's scale. Separate unit axes escape that.
    right = uv_axis(graph, 1, 0.5, 0.5).across(normal).unit()
    up = normal.cross(right)
    up = up * (up @ uv_axis(graph, 0.5, 1, 0.5)).sign()
    # Each flat panel has its own stretch. On a curved surface that would fold the texture over.
    exact = graph.vector(1, 1) / graph.vector(
        *(spaces.to_object(graph, way).length() for way in (right, up))
    )
    scale = spaces.object_scale(graph)
    typical: Value = (scale @ (1, 1, 1)) / 3
    if curved:
        shares = [spaces.on_object(graph, name) for name in (spaces.U_SHARES, spaces.V_SHARES)]
        measured = graph.vector(*((each @ (scale * scale)).do("SQRT") for each in shares))
        typical = typical.towards(measured, measured.length() > 0)
    return Sheet(lengths * typical.towards(exact, lengths.xyz()[2]), right, up)


def by_facing(graph: Graph, space: Space, panel: Value, size: Value, read: int) -> Sheet:
    """A flat panel is seen square on, and a curved surface from the nearest of 26 sides.

    The sheet's Y depends on height alone, so courses are level on any slope and meet at corners.
    """
    side, sector, weight = _nearest_side(graph, space.normal, BIASES[read])
    normal = side.towards(space.normal, panel)
    normal = (normal * (abs(normal) - FLAT).do("CEIL")).unit()
    level = normal.cross((0, 0, -1))
    sine = level.length()
    sloping = sine > FLAT / 2
    right = graph.vector(normal.xyz()[2], 0).towards(level.unit(), sloping)
    _, y, z = space.position.xyz()
    shift = sector * size * panel.complement() * SECTOR_SHIFT
    point = graph.vector(space.position @ right + shift, y.towards(z / sine, sloping))
    up = normal.cross(right)
    return Sheet(point, space.to_world(right), space.to_world(up), weight.max(panel))


def posed_axes(graph: Graph, position: Value, normal: Value) -> list[Value]:
    """Where a space's axes point once the mesh has moved: a bump leans against its gradient."""
    axes = []
    for part in position.xyz():
        tilted = graph.node("ShaderNodeBump", invert=True, Distance=1, Height=part, Normal=normal)[
            0
        ]
        axes.append(tilted / (tilted @ normal) - normal)
    return axes


def _nearest_side(graph: Graph, normal: Value, bias: float) -> tuple[Value, Value, Value]:
    """Its direction, its number round the compass, and a weight that is 0 where it changes."""
    x, y, z = normal.xyz()
    around = y.do("ARCTAN2", x).do("MULTIPLY_ADD", 1 / SECTOR, bias)
    sector = around.round()
    span = TOP_BEGINS - WALL_ENDS
    rise = abs(z).min(1).do("ARCSINE")
    rise = rise.do("MULTIPLY_ADD", math.degrees(1) / span, bias - WALL_ENDS / span)
    is_top = rise > 1
    tilt = ((rise > 0) + is_top) * SECTOR
    side = graph.vector(tilt.do("COSINE"), 0, tilt.do("SINE") * z.sign()).turned(sector * SECTOR)
    margin = (-abs(around - sector) + 0.5).max(is_top).min(abs(rise)).min(abs(rise - 1))
    number = sector.do("FLOORED_MODULO", 8) * is_top.complement()
    return side, number, (margin * 5).min(1)
