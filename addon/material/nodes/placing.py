"""Lays tiles on a surface at their real size, by its UVs or from three sides.

For each projection, a group gives the texture's coordinates and the world directions of its X and
Y, so that the normals turn with it.
"""

from ... import versions
from .graph import Graph, Value, group

# What Displace stores on a mesh: its shape before the height moved it.
REST_NORMAL, REST_POSITION = "matsmith_normal", "matsmith_position"
# An object's custom property: the lengths of a UV unit along U and V at scale 1, and whether the
# mesh is flat panels.
UV_LENGTHS = "matsmith_uv"
AXES = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
BOX_SHARPNESS = 12


@group("UV Mapping")
def by_uvs(graph: Graph) -> None:
    uv = graph.input("Vector", "Vector", hide_value=True)
    place = Placement(graph)
    real_size = graph.input("Real Size", "Float", 1, min_value=0, max_value=1, subtype="FACTOR")
    unmeasured = graph.input("UV Lengths", "Vector", (2, 2, 0))
    facing = _facing(graph)

    def axis(*colour: float) -> Value:
        """A Normal Map node with a constant colour gives an axis of the UVs' frame."""
        value = graph.node("ShaderNodeNormalMap", Color=(*colour, 1))[0]
        versions.shade_from_undisplaced(value.socket.node)
        return value * facing

    # Cycles scales a normal map's slopes by the object's scale. Separate unit axes escape that.
    normal = _rest_normal(graph, axis(0.5, 0.5, 1))[0]
    right = axis(1, 0.5, 0.5).across(normal).unit()
    up = normal.do("CROSS_PRODUCT", right)
    up = up * (up @ axis(0.5, 1, 0.5)).sign()

    stored = graph.node("ShaderNodeAttribute", attribute_type="OBJECT", attribute_name=UV_LENGTHS)
    lengths = unmeasured.towards(stored["Vector"], stored["Vector"].length() > 0)
    # Each flat panel has its own stretch. On a curved surface that would fold the texture over.
    x, y, z = (each.length() for each in _object_axes(graph))
    shrinks = [_transform(graph, way, "WORLD", "OBJECT").length() for way in (right, up)]
    panels = lengths.xyz()[2]
    mean = (x + y + z) / 3
    stretch = graph.vector(*(mean.towards(s.do("POWER", -1), panels) for s in shrinks))
    per_uv = (place.size * (1, 1, 0)).towards(lengths * stretch, real_size)
    place.project("", (uv - (0.5, 0.5, 0)) * per_uv, right, up)
    graph.output("Normal", normal)


@group("Box Mapping")
def by_box(graph: Graph) -> None:
    position = graph.input("Vector", "Vector", hide_value=True)
    place = Placement(graph)
    shading = graph.node("ShaderNodeNewGeometry")["Normal"] * _facing(graph)
    normal, displaced = _rest_normal(graph, shading)
    rest = graph.node("ShaderNodeAttribute", attribute_name=REST_POSITION)["Vector"]
    position += (rest - graph.node("ShaderNodeTexCoord")["Object"]) * displaced
    axes = _object_axes(graph)
    x, y, z = (position * graph.vector(*(axis.length() for axis in axes))).xyz()
    along_x, along_y, along_z = (axis.unit() for axis in axes)
    cosines = [normal @ axis for axis in (along_x, along_y, along_z)]
    # Each side reads left to right from outside.
    east, north, top = (cosine.sign() for cosine in cosines)
    place.project(" X", graph.vector(y * east, z), along_y * east, along_z)
    place.project(" Y", graph.vector(-x * north, z), -along_x * north, along_z)
    place.project(" Z", graph.vector(x * top, y), along_x * top, along_y)
    weights = graph.vector(*(c.do("ABSOLUTE").do("POWER", BOX_SHARPNESS) for c in cosines))
    graph.output("Weights", weights / (weights @ (1, 1, 1)))
    graph.output("Normal", normal)


class Placement:
    """The inputs that both mappings share."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.size = graph.input("Tile Size", "Float", 2, min_value=0, subtype="DISTANCE")
        self.rotation = graph.input("Rotation", "Float", 0, subtype="ANGLE")
        shift = graph.input("Object Offset", "Float", 0, min_value=0, max_value=1, subtype="FACTOR")
        aspect = graph.input("Aspect", "Float", 1, min_value=0)
        self.tile = graph.vector(self.size, self.size * aspect, 1)
        seed = graph.node("ShaderNodeObjectInfo")["Random"]
        noise = graph.node("ShaderNodeTexWhiteNoise", noise_dimensions="1D", W=seed)["Color"]
        self.centre = noise.do("MULTIPLY_ADD", shift, (0.5, 0.5, 0))
        self.cosine, self.sine = self.rotation.do("COSINE"), self.rotation.do("SINE")

    def project(self, side: str, point: Value, right: Value, up: Value) -> None:
        """`point` is in scene units, along `right` and `up`."""
        turned = self.graph.node(
            "ShaderNodeVectorRotate",
            point,
            rotation_type="Z_AXIS",
            invert=True,
            Angle=self.rotation,
        )[0]
        self.graph.output(f"Vector{side}", turned / self.tile + self.centre)
        self.graph.output(f"Right{side}", right * self.cosine + up * self.sine)
        self.graph.output(f"Up{side}", up * self.cosine - right * self.sine)


def _facing(graph: Graph) -> Value:
    """-1 on a back face, where Blender has turned the normals round."""
    return graph.node("ShaderNodeNewGeometry")["Backfacing"].do("MULTIPLY_ADD", -2, 1)


def _rest_normal(graph: Graph, otherwise: Value) -> tuple[Value, Value]:
    """The normal before displacement, or the normal map would add to relief that is there.

    Also returns 1 where the mesh has one stored.
    """
    stored = graph.node("ShaderNodeAttribute", attribute_name=REST_NORMAL)["Vector"]
    present = stored.length() > 0.1
    # Normals go through the inverse transpose: each axis over its squared length.
    x, y, z = (
        axis / (axis @ axis) * n for axis, n in zip(_object_axes(graph), stored.xyz(), strict=True)
    )
    return otherwise.towards((x + y + z).unit(), present).unit(), present


def _object_axes(graph: Graph) -> list[Value]:
    return [_transform(graph, axis, "OBJECT", "WORLD") for axis in AXES]


def _transform(graph: Graph, vector: Value | tuple[int, ...], source: str, target: str) -> Value:
    return graph.node("ShaderNodeVectorTransform", vector, convert_from=source, convert_to=target)[
        0
    ]
