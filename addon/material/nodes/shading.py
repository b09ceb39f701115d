"""The groups between the textures and the Principled BSDF."""

from . import spaces
from .graph import Graph, group

MIN_Z = 0.1  # As in the exporter: keeps slopes finite.


@group("Normal")
def normal(graph: Graph) -> None:
    x, y, z = graph.input("Color", "Color", (0.5, 0.5, 1, 1)).do("MULTIPLY_ADD", 2, -1).xyz()
    right, up, surface = (
        graph.input(name, "Vector", hide_value=True) for name in ("Right", "Up", "Normal")
    )
    strength = graph.input("Strength", "Float", 1, min_value=0, max_value=10)
    slope = (right * x + up * y).across(surface) * (strength / z.max(MIN_Z))
    graph.output("Normal", (surface + slope).unit() * spaces.facing(graph))


@group("Tint")
def tint(graph: Graph) -> None:
    colour = graph.input("Color", "Color")
    mixed = graph.vector(*(colour @ graph.input(row, "Vector") for row in ("Red", "Green", "Blue")))
    moved = mixed + graph.input("Offset", "Vector")
    graph.output("Color", moved.clamp(), "Color")


@group("Level")
def level(graph: Graph) -> None:
    operands = [graph.input(name, "Float") for name in ("Color", "Scale", "Offset")]
    moved = graph.node("ShaderNodeMath", *operands, operation="MULTIPLY_ADD", use_clamp=True)[0]
    graph.output("Color", moved, "Float")


@group("Variation")
def variation(graph: Graph) -> None:
    """Darker and lighter, warmer and cooler, over a few tiles. It differs for each object."""
    colour = graph.input("Color", "Color")
    amount = graph.factor("Amount")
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
    seams = graph.factor("UV Seams", 1)
    seam, border, _ = spaces.on_mesh(graph, spaces.HELD).xyz()
    graph.output("Displacement", moved * border.max(seam * seams).complement())
