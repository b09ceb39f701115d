"""The geometry nodes that make a mesh dense enough to displace."""

from .graph import Graph, Value, group
from .placing import REST_NORMAL, REST_POSITION
from .shading import HELD

SHARP = 0.2  # The distance between two unit normals, about 12 degrees.


@group("Subdivide", "GeometryNodeTree")
def subdivide(graph: Graph) -> None:
    """Keeps the shape and the UVs, and stores what the shader needs to know of the shape."""
    graph.tree.is_modifier = True
    mesh = graph.input("Geometry", "Geometry")
    level = graph.input("Level", "Int", 1, min_value=0, max_value=11)
    uv_map = graph.input("UV Map", "String")

    def read(name: str | Value) -> Value:
        return graph.node("GeometryNodeInputNamedAttribute", data_type="FLOAT_VECTOR", Name=name)[0]

    def store(mesh: Value, name: str, value: Value, domain: str = "POINT") -> Value:
        kind = "GeometryNodeStoreNamedAttribute"
        return graph.node(
            kind, mesh, data_type="FLOAT_VECTOR", domain=domain, Name=name, Value=value
        )[0]

    def on(domain: str, value: Value) -> Value:
        kind = "FLOAT_VECTOR" if value.socket.type == "VECTOR" else "FLOAT"
        return graph.node("GeometryNodeFieldOnDomain", value, domain=domain, data_type=kind)[0]

    def differs(value: Value, tolerance: float) -> Value:
        """1 on a vertex whose corners do not agree."""
        return on("CORNER", (value - on("POINT", value)).do("ABSOLUTE") @ (1, 1, 1) > tolerance) > 0

    # The shading normals, as the vertex normals of a copy that is cut along its sharp edges.
    smooth_faces = graph.node("GeometryNodeInputShadeSmooth")[0]
    smooth_edges = graph.node("GeometryNodeInputEdgeSmooth")[0]
    sharp = -(on("FACE", smooth_faces) * 1 * smooth_edges) + 1 > 0.01
    cut = graph.node("GeometryNodeSplitEdges", mesh, sharp)[0]
    normals = graph.node(
        "GeometryNodeSampleIndex",
        cut,
        data_type="FLOAT_VECTOR",
        domain="CORNER",
        Value=on("POINT", graph.node("GeometryNodeInputNormal")[0]),
        Index=graph.node("GeometryNodeInputIndex")[0],
    )[0]
    mesh = store(mesh, REST_NORMAL, normals, "CORNER")
    mesh = graph.node("GeometryNodeSubdivideMesh", mesh, Level=level)[0]

    slot = on("FACE", graph.node("GeometryNodeInputMaterialIndex")[0]) * (1, 0, 0)
    seam = differs(read(uv_map), 1e-5).do("MAXIMUM", differs(read(REST_NORMAL), SHARP))
    mesh = store(mesh, HELD, graph.vector(seam, differs(slot, 1e-3)))
    # One normal for each vertex, so that all its faces move it the same way.
    mesh = store(mesh, REST_NORMAL, read(REST_NORMAL).unit())
    mesh = store(mesh, REST_POSITION, graph.node("GeometryNodeInputPosition")[0])
    graph.output("Geometry", mesh, "Geometry")
