"""The groups between the textures and the Principled BSDF."""

import bpy

from matsmith.contract.parts import DARK

from . import spaces
from .graph import Graph, Value, group

MIN_Z = 0.1  # As in the exporter: keeps slopes finite.
GLTF_OUTPUT = "glTF Material Output"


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
    graph.output("Color", _tinted(graph, graph.input("Color", "Color")), "Color")


@group("Tint by Part")
def tint_by_part(graph: Graph) -> None:
    """The rule and its features are those of `contract.parts`."""
    colour = graph.input("Color", "Color")
    height, roughness = (graph.input(n, "Float", hide_value=True) for n in ("Height", "Roughness"))
    unit = graph.input("Normal", "Color", (0.5, 0.5, 1, 1)).do("MULTIPLY_ADD", 2, -1).unit()
    relief = graph.vector(height, roughness, (unit * unit) @ (1, 1, 0))
    score = colour @ graph.input("By Color", "Vector") + relief @ graph.input("By Relief", "Vector")
    lifted = colour + (DARK,) * 3
    veto = (lifted @ graph.input("By Hue", "Vector")) / (lifted @ graph.input("Total", "Vector"))
    bottom = graph.vector(height, 1, 0) @ graph.input("Bottom", "Vector")
    joints = (score + graph.input("Bias", "Float")).min(veto.max(bottom)).clamp()
    tinted = _tinted(graph, colour).towards(_tinted(graph, colour, "Joint "), joints)
    graph.output("Color", tinted, "Color")
    graph.output("Joints", joints, "Float")


def _tinted(graph: Graph, colour: Value, prefix: str = "") -> Value:
    rows = (graph.input(prefix + row, "Vector") for row in ("Red", "Green", "Blue"))
    mixed = graph.vector(*(colour @ row for row in rows))
    return (mixed + graph.input(f"{prefix}Offset", "Vector")).clamp()


@group("Occlusion")
def darkening(graph: Graph) -> None:
    colour, occlusion = graph.input("Color", "Color"), graph.input("Occlusion", "Float", 1)
    graph.output("Color", colour.towards(colour * occlusion, graph.factor("Amount")), "Color")


def gltf_output() -> bpy.types.NodeTree:
    """Blender's glTF exporter knows it by this name. No shader has an input for occlusion."""
    if (tree := bpy.data.node_groups.get((GLTF_OUTPUT, None))) is None:
        tree = bpy.data.node_groups.new(GLTF_OUTPUT, "ShaderNodeTree")
        Graph(tree).input("Occlusion", "Float", 1)
    return tree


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
