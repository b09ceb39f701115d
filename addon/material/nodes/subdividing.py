"""The geometry nodes that make a mesh dense enough to displace, with edges of an even length."""

import bpy

from .graph import Graph, Operand, Value, built
from .spaces import HELD, REST_NORMAL, REST_POSITION

NAME = "Even Subdivide"
SHARP = 0.2  # The distance between two unit normals, about 12 degrees.
SLACK = 1e-3  # Of a step, so that rounding cannot give an edge's two faces different counts.
VECTOR = "FLOAT_VECTOR"
OWN = ("position", HELD, REST_NORMAL, REST_POSITION)

Attribute = tuple[str, str, str]
"""Its name, data type and domain."""


def subdivide(attributes: tuple[Attribute, ...], uv_map: str) -> bpy.types.NodeTree:
    """Keeps the shape, and stores what the shader needs to know of it.

    Geometry nodes reach an attribute only by its name, so there is a group for each set of names.
    """

    def build(graph: Graph) -> None:
        _Subdivider(graph).build(attributes, uv_map)

    return built(NAME, build, (attributes, uv_map), "GeometryNodeTree")


class _Subdivider:
    def __init__(self, graph: Graph) -> None:
        graph.tree.is_modifier = True
        self.graph, self.mesh = graph, graph.input("Geometry", "Geometry")
        self.length = graph.input("Edge Length", "Float", 0, min_value=0, subtype="DISTANCE")
        self.level = graph.input("Level", "Int", 0, min_value=0, max_value=3)
        self.limit = graph.input("Face Limit", "Int", 1_000_000, min_value=1)
        self.scale = graph.input("Scale", "Vector", (1, 1, 1))
        self.weighted = graph.input("Weighted Normals", "Bool", False)
        self.position, self.index = self.node("InputPosition")[0], self.node("InputIndex")[0]

    def node(self, kind: str, *operands: Operand, **settings: object) -> dict[int | str, Value]:
        return self.graph.node(f"GeometryNode{kind}", *operands, **settings)

    def build(self, attributes: tuple[Attribute, ...], uv_map: str) -> None:
        mesh = self.store(self.mesh, REST_NORMAL, self._shading_normals(), "CORNER")
        fine = self._grids(self._convex(mesh), (*attributes, (REST_NORMAL, VECTOR, "CORNER")))
        fine = self.node("SubdivideMesh", fine, Level=self.level)[0]
        switch = {"Switch": self.length > 0, "False": mesh, "True": fine}
        mesh = self.node("Switch", input_type="GEOMETRY", **switch)[0]

        normal = self.read(REST_NORMAL)
        sharp = self.on("POINT", self._differs(normal, SHARP))
        slot = self.on("FACE", self.node("InputMaterialIndex")[0]) * (1, 0, 0)
        held = self.graph.vector(
            self._differs(self.read(uv_map), 1e-4), sharp.max(self._differs(slot, 1e-3))
        )
        mesh = self.store(mesh, HELD, held)
        smooth = {"domain": "EDGE", "Shade_Smooth": self.on("EDGE", sharp) < 0.99}
        mesh = self.node("SetShadeSmooth", mesh, **smooth)[0]
        # A vertex that moves has one normal, so that all its faces move it the same way.
        shared = self.on("POINT", normal).towards(normal, sharp).unit()
        mesh = self.store(mesh, REST_NORMAL, shared, "CORNER")
        self.graph.output("Geometry", self.store(mesh, REST_POSITION, self.position), "Geometry")

    def read(self, name: str, kind: str = VECTOR) -> Value:
        kind = VECTOR if kind == "FLOAT2" else "FLOAT_COLOR" if kind == "BYTE_COLOR" else kind
        return self.node("InputNamedAttribute", data_type=kind, Name=name)[0]

    def store(
        self, mesh: Value, name: str, value: Value, domain: str = "POINT", kind: str = VECTOR
    ) -> Value:
        settings = {"data_type": kind, "domain": domain, "Name": name, "Value": value}
        return self.node("StoreNamedAttribute", mesh, **settings)[0]

    def on(self, domain: str, value: Value) -> Value:
        return self.node("FieldOnDomain", value, domain=domain, data_type=_kind(value))[0]

    def sample(self, mesh: Value, value: Value, domain: str, index: Value) -> Value:
        settings = {"data_type": _kind(value), "domain": domain, "Value": value, "Index": index}
        return self.node("SampleIndex", mesh, **settings)[0]

    def _differs(self, value: Value, tolerance: float) -> Value:
        """1 on a vertex whose corners do not agree."""
        apart = abs(value - self.on("POINT", value)) @ (1, 1, 1) > tolerance
        return self.on("CORNER", apart) > 0

    def _shading_normals(self) -> Value:
        """The vertex normals of a copy that is cut along its sharp edges."""
        smooth = self.on("FACE", self.node("InputShadeSmooth")[0]) * self.node("InputEdgeSmooth")[0]
        cut = self.node("SplitEdges", self.mesh, smooth < 0.99)[0]
        normal = self.node("InputNormal")[0]
        by_area = self.on("POINT", self.on("FACE", normal * self.node("InputMeshFaceArea")[0]))
        chosen = self.on("POINT", normal).towards(by_area.unit(), self.weighted)
        return self.sample(cut, chosen, "CORNER", self.index)

    def _convex(self, mesh: Value) -> Value:
        """Only triangles and convex quads can be filled with a grid."""
        before, after = (
            self.sample(mesh, self.position, "CORNER", self._next_corner(step)) - self.position
            for step in (-1, 1)
        )
        normal = self.on("FACE", self.node("InputNormal")[0])
        reflex = self.on("CORNER", after.unit().cross(before.unit()) @ normal < 0.05)
        sides = self.node("InputMeshFaceNeighbors")["Vertex Count"]
        return self.node("Triangulate", mesh, (sides > 4).max(reflex) > 0)[0]

    def _next_corner(self, step: int) -> Value:
        return self.node("OffsetCornerInFace", self.index, step)[0]

    def _grids(self, mesh: Value, attributes: tuple[Attribute, ...]) -> Value:
        """Each face becomes a grid of copies of itself, which are then welded.

        A triangle is a quad whose top has no length. Every row and side is cut by its own length,
        so neighbours agree on the edge that they share, and a narrowing face keeps even cells.
        """
        graph = self.graph
        step = self._step(mesh)

        def cuts(first: Value, second: Value) -> Value:
            return (((first - second) * self.scale).length() / step - SLACK).do("CEIL").max(1)

        def corners_of(face: Value) -> tuple[list[Value], Value]:
            """Anticlockwise, from a triangle's shortest side. Also 1 for a triangle."""
            start, sides, turn = self.sample(mesh, layout, "FACE", face).xyz()
            numbers = (graph.vector(n, 0).xyz()[0].min(sides - 1) for n in range(4))
            return [start + (number + turn).do("MODULO", sides) for number in numbers], sides < 4

        def values_at(corners: list[Value], value: Value) -> list[Value]:
            return [self.sample(mesh, value, "CORNER", corner) for corner in corners]

        of_face = self.node("CornersOfFace", self.index)
        start, sides = of_face["Corner Index"], of_face["Total"]
        a, b, c = values_at([start + n for n in range(3)], self.position * self.scale)
        ab, bc, ca = (b - a).length(), (c - b).length(), (a - c).length()
        turn = (bc < ab).towards(2, ca < ab.min(bc)) * (sides < 4)
        layout = graph.vector(start, sides, turn)

        corners, is_triangle = corners_of(self.index)
        a, b, c, d = values_at(corners, self.position)
        columns, rows = cuts(a, b).max(cuts(d, c)), cuts(a, d).max(cuts(b, c))
        marked = self.store(mesh, HELD, graph.vector(self.index, columns, rows), "FACE")
        amount = columns * rows * (is_triangle + 1)
        copies = self.node("DuplicateElements", marked, domain="FACE", Amount=amount)

        # From here on, fields are of the copies' corners, each of which has a vertex of its own.
        face, columns, rows = self.read(HELD).xyz()
        corners, is_triangle = corners_of(face)
        cell = (copies["Duplicate Index"] / (is_triangle + 1)).floor()
        second_half = copies["Duplicate Index"].do("MODULO", 2) * is_triangle
        corner = self.on("CORNER", self.node("FaceOfCorner", self.index)["Index in Face"])
        corner += second_half * (corner > 0.5)
        u = (cell.do("MODULO", columns) + (abs(corner - 1.5) < 1)) / columns
        v = (((cell + 0.5) / columns).floor() + (corner > 1.5)) / rows
        a, b, c, d = values_at(corners, self.position)
        in_row = cuts(_between(a, d, v), _between(b, c, v))
        u = (u * in_row).round() / in_row
        in_side = rows.towards(cuts(a, d), u < 1e-6).towards(cuts(b, c), u > 1 - 1e-6)
        v = (v * in_side).round() / in_side
        place = self.read(REST_POSITION)
        cells = self.store(copies[0], REST_POSITION, graph.vector(u, v), "CORNER")
        u, v, _ = place.xyz()

        def inside(value: Value) -> Value:
            a, b, c, d = values_at(corners, value)
            return _between(_between(a, b, u), _between(d, c, u), v)

        for name, kind, domain in attributes:
            cells = self.store(cells, name, inside(self.read(name, kind)), domain, kind)
        cells = self.node("SetPosition", cells, Position=inside(self.position))[0]
        cells = self._with_slots(cells, mesh, face)
        gap = step / (self.scale @ (1, 1, 1)) * 4 * SLACK
        welded = self.node("MergeByDistance", cells, Distance=gap)[0]
        loose = self.node("InputMeshEdgeNeighbors")["Face Count"] < 1
        return self.node("DeleteGeometry", welded, loose, domain="EDGE")[0]

    def _with_slots(self, cells: Value, mesh: Value, face: Value) -> Value:
        """Copies lose the mesh's materials and render UV map. Joining to it restores them."""
        joined = self.node("JoinGeometry", cells)[0]
        self.graph.tree.links.new(mesh.socket, joined.socket.node.inputs[0])
        slot = self.sample(joined, self.node("InputMaterialIndex")[0], "FACE", face)
        dressed = self.node("SetMaterialIndex", joined, Material_Index=slot)[0]
        is_original = self.index < self.node("AttributeDomainSize", mesh)["Point Count"]
        return self.node("DeleteGeometry", dressed, is_original)[0]

    def _step(self, mesh: Value) -> Value:
        """The grids' edge length. It grows if the mesh does, so that an edit cannot fill memory."""
        scaled = self.node("Transform", mesh, Scale=self.scale)[0]
        areas = self.node("InputMeshFaceArea")[0]
        area = self.node("AttributeStatistic", scaled, domain="FACE", Attribute=areas)["Sum"]
        shortest = (area / self.limit).do("SQRT").max(self.length)
        return shortest * (self.level * 0 + 2).do("POWER", self.level)


def _kind(value: Value) -> str:
    return {"VECTOR": VECTOR, "RGBA": "FLOAT_COLOR"}.get(value.socket.type, "FLOAT")


def _between(start: Value, end: Value, share: Value) -> Value:
    """Exact at both ends."""
    return start * share.complement() + end * share
