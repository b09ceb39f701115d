"""Lays a layer's tiles on a surface at their real size.

The group gives up to three places to read the maps at, and the world directions of the texture's X
and Y, so that the normals turn with it. It is built with only what the material's objects need.
"""

from dataclasses import dataclass, replace

import bpy

from ..patterns import Courses, Pattern
from . import projecting, repeats, spaces
from .graph import Graph, Value, built
from .projecting import Sheet, Space
from .repeats import Read

VECTORS = ("Vector", "Vector 2", "Vector 3")


@dataclass(frozen=True)
class Features:
    uv: bool = False
    box: bool = False
    any_uvs: bool = False
    """Where there is both, follow even UVs that do not suit."""
    space: str = "object"
    """Of the box: object, world or empty."""
    curved_uv: bool = False
    curved_box: bool = False
    per_face: bool = False
    posed: bool = False
    displaced: bool = False
    pattern: Pattern | None = None
    """Where the repeat is hidden."""

    @property
    def reads(self) -> int:
        if self.curved_box or (self.pattern and not isinstance(self.pattern, Courses)):
            return 3
        return 2 if self.pattern else 1


def placement(features: Features) -> bpy.types.NodeTree:
    """Whatever the features, it has the same sockets, so a node can change from one to another."""
    return built("Placement", lambda graph: _Placement(graph, features).build(), features)


class _Placement:
    def __init__(self, graph: Graph, features: Features) -> None:
        self.graph, self.features = graph, features
        graph.shield()
        self.uv = graph.input("UV", "Vector", hide_value=True)
        self.position = graph.input("Position", "Vector", hide_value=True)
        self.size = graph.input("Tile Size", "Float", 2, min_value=0, subtype="DISTANCE")
        self.rotation = graph.input("Rotation", "Float", 0, subtype="ANGLE")
        self.offset = graph.input("Offset", "Vector", subtype="TRANSLATION")
        self.scatter = graph.factor("Object Offset")
        self.aspect = graph.input("Aspect", "Float", 1, min_value=0)
        self.real_size = graph.factor("Real Size", 1)
        self.unmeasured = graph.input("UV Lengths", "Vector", (2, 2, 0))
        self.origin_rotation = graph.input("Origin Rotation", "Vector", subtype="EULER")
        self.origin_scale = graph.input("Origin Scale", "Vector", (1, 1, 1))

    def build(self) -> None:
        graph, features = self.graph, self.features
        if features.box:
            normal = graph.node("ShaderNodeNewGeometry")["Normal"] * spaces.facing(graph)
        else:
            normal = projecting.uv_axis(graph, 0.5, 0.5, 1)
        displaced = None
        if features.displaced:  # Or the normal map would add to relief that is there already.
            normal, displaced = spaces.stored_normal(graph, spaces.REST_NORMAL, normal)
        sheets = self._sheets(normal, displaced)
        right, up = sheets[0].right, sheets[0].up
        if features.box:
            right, up = (way.across(normal).unit() for way in (right, up))
        reads = self._reads(sheets, right, up)
        cosine, sine = self.rotation.do("COSINE"), self.rotation.do("SINE")
        unused = Read(reads[0].vector, weight=0)
        reads += [unused] * (len(VECTORS) - len(reads))
        graph.output(VECTORS[0], reads[0].vector)
        graph.output("Right", right * cosine + up * sine)
        graph.output("Up", up * cosine - right * sine)
        graph.output("Normal", normal)
        for name, read in zip(VECTORS[1:], reads[1:], strict=True):
            graph.output(name, read.vector)
        for name, field in (("Weights", "weight"), ("Turns", "turn"), ("Shades", "shade")):
            graph.output(name, graph.vector(*(getattr(read, field) for read in reads)))

    def _sheets(self, normal: Value, displaced: Value | None) -> list[Sheet]:
        """One, or one for each read where a curved surface is seen from several sides."""
        graph, features = self.graph, self.features
        lengths, use = (spaces.on_object(graph, n) for n in (spaces.UV_LENGTHS, spaces.UV_USE))
        if features.per_face:
            own = spaces.on_mesh(graph, spaces.UV_USE)
            present = own.xyz()[0]
            kept = graph.vector(1, 1, use.xyz()[0])
            lengths = lengths.towards(spaces.on_mesh(graph, spaces.UV_LENGTHS) * kept, present)
            use = use.towards(own, present)
        sheets = []
        if features.box:
            space, panel = self._space(normal, displaced), lengths.xyz()[2] > 0.5
            count = len(VECTORS) if features.curved_box else 1
            sheets = [projecting.by_facing(graph, space, panel, self.size, n) for n in range(count)]
        if features.uv:
            known = self.unmeasured.towards(lengths, lengths @ (1, 1, 0) > 0)
            sheet = projecting.by_uvs(graph, normal, known, curved=features.curved_uv)
            per_uv = self.size.towards(sheet.point, self.real_size)
            point = ((self.uv - (0.5, 0.5, 0)) * per_uv - self.offset) * (1, 1, 0)
            sheet, follows = replace(sheet, point=point), use.xyz()[1 if features.any_uvs else 2]
            sheets = [each.towards(sheet, follows > 0.5) for each in sheets] or [sheet]
        return sheets

    def _space(self, normal: Value, displaced: Value | None) -> Space:
        graph, features = self.graph, self.features
        here = graph.node("ShaderNodeTexCoord")["Object"]
        moved, unposed = graph.vector(0, 0), normal
        if displaced:
            moved = (spaces.on_mesh(graph, spaces.REST_POSITION) - here) * displaced
        if features.posed:
            unposed, present = spaces.stored_normal(graph, spaces.UNPOSED_NORMAL, normal)
            moved = moved.towards(spaces.on_mesh(graph, spaces.UNPOSED_POSITION) - here, present)
        if features.space == "object":
            axes = [axis.unit() for axis in spaces.object_axes(graph)]
            position = (self.position + moved) * spaces.object_scale(graph)
        elif features.space == "world":
            axes = [graph.vector(*axis) for axis in spaces.AXES]
            position = spaces.to_world(graph, self.position + moved, "POINT")
        else:  # The Texture Coordinate node gives the place in the Empty's space, but no normal.
            turn = {"rotation_type": "EULER_XYZ", "Rotation": self.origin_rotation}
            axes = [graph.node("ShaderNodeVectorRotate", axis, **turn)[0] for axis in spaces.AXES]
            moved = spaces.to_world(graph, moved)
            position = self.position * self.origin_scale + graph.vector(*(moved @ a for a in axes))
        facing = graph.vector(*(unposed @ axis for axis in axes))
        if features.posed:
            axes = projecting.posed_axes(graph, position, normal)
        return Space(position - self.offset, facing, axes)

    def _reads(self, sheets: list[Sheet], right: Value, up: Value) -> list[Read]:
        graph, pattern = self.graph, self.features.pattern
        seed = graph.node("ShaderNodeObjectInfo")["Random"]
        noise = graph.node("ShaderNodeTexWhiteNoise", noise_dimensions="1D", W=seed)["Color"]
        centre = noise * self.scatter + (0.5, 0.5, 0)
        tile = graph.vector(self.size, self.size * self.aspect, 1)
        vectors = [sheet.point.turned(-self.rotation) / tile + centre for sheet in sheets]
        if pattern is None:
            reads = [Read(vector) for vector in vectors]
        elif not isinstance(pattern, Courses):
            each = enumerate(vectors * (len(VECTORS) // len(vectors)))
            reads = [repeats.hexagon(graph, vector, self.aspect, pattern, n) for n, vector in each]
        elif len(sheets) > 1:
            reads = [replace(repeats.unit(graph, v, pattern), weight=1) for v in vectors]
        else:  # The joints stay the tile's own, so they are as straight and unbroken as they were.
            inside = repeats.unit(graph, vectors[0], pattern)
            return [inside, Read(vectors[0], inside.weight.complement())]
        if len(sheets) == 1:
            return reads
        return [
            replace(
                read,
                weight=sheet.weight * read.weight,
                turn=(sheet.right @ up).do("ARCTAN2", sheet.right @ right) + read.turn,
            )
            for sheet, read in zip(sheets, reads, strict=True)
        ]
