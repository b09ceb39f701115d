"""The groups between the textures and the Principled BSDF."""

from .graph import Graph, Value, group

# What Displace stores on a mesh: where moving a vertex would tear the surface open.
# X marks UV seams and sharp edges, and Y the borders between materials.
HELD = "matsmith_held"
SIDES = (" X", " Y", " Z")
MIN_Z = 0.1  # As in the exporter: keeps slopes finite.


@group("Normal")
def normal(graph: Graph) -> None:
    _tilt(graph, _slope(graph, ""))


@group("Box Normal")
def box_normal(graph: Graph) -> None:
    _tilt(graph, _weighted(graph, [_slope(graph, side) for side in SIDES]))


@group("Box Blend")
def box_blend(graph: Graph) -> None:
    colours = [graph.input(f"Color{side}", "Color") for side in SIDES]
    graph.output("Color", _weighted(graph, colours), "Color")


@group("Tint")
def tint(graph: Graph) -> None:
    colour = graph.input("Color", "Color")
    mixed = graph.vector(*(colour @ graph.input(row, "Vector") for row in ("Red", "Green", "Blue")))
    moved = mixed + graph.input("Offset", "Vector")
    graph.output("Color", moved.do("MAXIMUM", 0).do("MINIMUM", 1), "Color")


@group("Level")
def level(graph: Graph) -> None:
    operands = [graph.input(name, "Float") for name in ("Color", "Scale", "Offset")]
    moved = graph.node("ShaderNodeMath", *operands, operation="MULTIPLY_ADD", use_clamp=True)[0]
    graph.output("Color", moved, "Float")


@group("Variation")
def variation(graph: Graph) -> None:
    """Darker and lighter, warmer and cooler, over a few tiles. It differs for each object."""
    colour = graph.input("Color", "Color")
    amount = graph.input("Amount", "Float", 0, min_value=0, max_value=1, subtype="FACTOR")
    size = graph.input("Size", "Float", 4, min_value=0, subtype="DISTANCE")
    info = graph.node("ShaderNodeObjectInfo")
    position = (graph.node("ShaderNodeNewGeometry")["Position"] - info["Location"]) / size
    noise = graph.node("ShaderNodeTexNoise", position + info["Random"] * 100, Scale=1, Detail=3)
    light, warmth, _ = (noise["Color"] - 0.5).xyz()
    change = (warmth * (0.5, 0, -0.6) + light * 2.4).do("MULTIPLY_ADD", amount, 1)
    graph.output("Color", (colour * change.do("MAXIMUM", 0.1)).do("MINIMUM", 1), "Color")


@group("Hold Seams")
def hold_seams(graph: Graph) -> None:
    moved = graph.input("Displacement", "Vector", hide_value=True)
    seams = graph.input("UV Seams", "Float", 1, min_value=0, max_value=1, subtype="FACTOR")
    seam, border, _ = graph.node("ShaderNodeAttribute", attribute_name=HELD)["Vector"].xyz()
    graph.output("Displacement", moved * (-border.do("MAXIMUM", seam * seams) + 1))


def _slope(graph: Graph, side: str) -> Value:
    """A normal map's X and Y over its Z, as a direction in the world."""
    x, y, z = graph.input(f"Color{side}", "Color", (0.5, 0.5, 1, 1)).do("MULTIPLY_ADD", 2, -1).xyz()
    right, up = (graph.input(f"{way}{side}", "Vector", hide_value=True) for way in ("Right", "Up"))
    return (right * x + up * y) / z.do("MAXIMUM", MIN_Z)


def _weighted(graph: Graph, values: list[Value]) -> Value:
    weights = graph.input("Weights", "Vector", hide_value=True).xyz()
    x, y, z = (value * weight for value, weight in zip(values, weights, strict=True))
    return x + y + z


def _tilt(graph: Graph, slope: Value) -> None:
    surface = graph.input("Normal", "Vector", hide_value=True)
    strength = graph.input("Strength", "Float", 1, min_value=0, max_value=10)
    facing = graph.node("ShaderNodeNewGeometry")["Backfacing"].do("MULTIPLY_ADD", -2, 1)
    graph.output("Normal", (surface + slope.across(surface) * strength).unit() * facing)
