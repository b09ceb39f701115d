"""Blends several reads of a layer's maps. The highest read wins, so edges follow the relief."""

import bpy

from .graph import MARK, Graph, Value
from .placing import VECTORS
from .shading import MIN_Z

NAME = "Blend"
SHARPNESS = 10  # Narrow blends keep the contrast, and leave no ghost of a second pattern.
SOCKETS = {
    "basecolor": ("Base Color", "Color"),
    "metallic": ("Metallic", "Float"),
    "roughness": ("Roughness", "Float"),
    "normal": ("Normal", "Color"),
    "height": ("Height", "Float"),
}

Textures = dict[str, tuple[bpy.types.Image | None, str]]
"""Each map's image and its interpolation."""


def blend(reads: int, textures: Textures) -> bpy.types.NodeTree:
    """The first read is the material's own image nodes, and the group holds the others.

    A group is never given other images, so a copy of a material cannot change its original.
    """
    wanted = {f"{role} {n}": textures[role] for role in SOCKETS for n in range(1, reads)}
    for tree in bpy.data.node_groups:
        if tree.get(MARK) == NAME and not tree.library and _textures(tree) == wanted:
            return tree
    tree = bpy.data.node_groups.new(f"Matsmith {NAME}", "ShaderNodeTree")
    tree[MARK] = NAME
    _build(Graph(tree), reads)
    for name, (image, interpolation) in wanted.items():
        tree.nodes[name].image, tree.nodes[name].interpolation = image, interpolation
        tree.nodes[name].mute = image is None
    return tree


def _textures(tree: bpy.types.NodeTree) -> Textures:
    return {n.name: (n.image, n.interpolation) for n in tree.nodes if n.type == "TEX_IMAGE"}


def _build(graph: Graph, reads: int) -> None:
    maps = {role: [graph.input(*socket, hide_value=True)] for role, socket in SOCKETS.items()}
    *vectors, weights, turns, shades = (
        graph.input(name, "Vector", hide_value=True)
        for name in (*VECTORS[1:], "Weights", "Turns", "Shades")
    )
    relief = graph.input("Follow Height", "Float", 10, min_value=0, max_value=40)
    for number in range(1, reads):
        for role, values in maps.items():
            colour = graph.node("ShaderNodeTexImage", vectors[number - 1], name=f"{role} {number}")
            is_grey = SOCKETS[role][1] == "Float"
            values.append(graph.node("ShaderNodeRGBToBW", colour[0])[0] if is_grey else colour[0])

    parts = (weights / (weights @ (1, 1, 1)).max(1e-9)).xyz()[:reads]
    parts = [
        part.max(1e-3).do("POWER", SHARPNESS) * (height.clamp() * relief).do("EXPONENT")
        for part, height in zip(parts, maps["height"], strict=True)
    ]
    total = sum(parts[1:], parts[0])
    shares = [part / total for part in parts]

    def weighted(values: list[Value]) -> Value:
        result = values[0] * shares[0]
        for value, share in zip(values[1:], shares[1:], strict=True):
            result = value.do("MULTIPLY_ADD", share, result)
        return result

    maps["basecolor"] = [
        c * shade for c, shade in zip(maps["basecolor"], shades.xyz(), strict=False)
    ]
    normals = (colour.do("MULTIPLY_ADD", 2, -1) for colour in maps["normal"])
    maps["normal"] = [  # Slopes, turned with their cells.
        (normal / (normal @ (0, 0, 1)).max(MIN_Z)).turned(turn)
        for normal, turn in zip(normals, turns.xyz(), strict=False)
    ]
    for role, (name, kind) in SOCKETS.items():
        value = weighted(maps[role])
        graph.output(name, value.unit() * 0.5 + 0.5 if role == "normal" else value, kind)
