"""What a shader can read of the object and the mesh that wear it."""

from .graph import Graph, Operand, Value

# Measured for each object, and for each face where the faces differ.
UV_LENGTHS = "matsmith_uv"  # Of a UV unit along U and V at scale 1, and 1 on a flat panel.
# X is 1, unless the object's modifiers round its panels. Y is 1 with UVs, and Z if they suit tiles.
UV_USE = "matsmith_use"
# Measured for each object.
U_SHARES, V_SHARES = "matsmith_u", "matsmith_v"  # How much of U and V runs along X, Y and Z.
CENTRE, REACH = "matsmith_centre", "matsmith_reach"  # Of its bounding box.
# On a mesh with shape keys or an armature: its shape before they move it.
UNPOSED_NORMAL, UNPOSED_POSITION = "matsmith_unposed_normal", "matsmith_unposed_position"
# From the modifier: the shape before the height moves it, and where moving it would tear it open.
REST_NORMAL, REST_POSITION = "matsmith_normal", "matsmith_position"
HELD = "matsmith_held"  # X on UV seams, and Y on sharp edges and the borders between materials.

AXES = ((1, 0, 0), (0, 1, 0), (0, 0, 1))


def on_mesh(graph: Graph, name: str) -> Value:
    """Zero where the mesh has no such attribute."""
    return graph.node("ShaderNodeAttribute", attribute_name=name)["Vector"]


def on_object(graph: Graph, name: str) -> Value:
    """Zero where the object has no such property."""
    return graph.node("ShaderNodeAttribute", attribute_type="OBJECT", attribute_name=name)["Vector"]


def facing(graph: Graph) -> Value:
    """-1 on a back face, where Blender has turned the normals round."""
    return graph.node("ShaderNodeNewGeometry")["Backfacing"].do("MULTIPLY_ADD", -2, 1)


def to_world(graph: Graph, vector: Operand, kind: str = "VECTOR") -> Value:
    spaces = {"convert_from": "OBJECT", "convert_to": "WORLD"}
    return graph.node("ShaderNodeVectorTransform", vector, vector_type=kind, **spaces)[0]


def to_object(graph: Graph, vector: Value) -> Value:
    spaces = {"convert_from": "WORLD", "convert_to": "OBJECT"}
    return graph.node("ShaderNodeVectorTransform", vector, **spaces)[0]


def object_axes(graph: Graph) -> list[Value]:
    """In the world, each as long as the object's scale."""
    return [to_world(graph, axis) for axis in AXES]


def object_scale(graph: Graph) -> Value:
    return graph.vector(*(axis.length() for axis in object_axes(graph)))


def stored_normal(graph: Graph, name: str, otherwise: Value) -> tuple[Value, Value]:
    """A mesh's stored normal in the world, and 1 where it has one."""
    stored = on_mesh(graph, name)
    present = stored.length() > 0.1
    # Normals go through the inverse transpose: each axis over its squared length.
    scale = object_scale(graph)
    turned = to_world(graph, stored / (scale * scale)).unit()
    return otherwise.towards(turned, present).unit(), present
