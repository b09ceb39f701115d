"""Blends several reads of a layer's maps. The highest read wins, so edges follow the relief."""

from collections.abc import Iterator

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
EXTRA_SOCKETS = {
    "opacity": ("Alpha", "Float"),
    "emission": ("Emission Color", "Color"),
    "occlusion": ("Occlusion", "Float"),
}

Textures = dict[str, tuple[bpy.types.Image | None, str]]
"""Each map's image and its interpolation."""


def blend(reads: int, textures: Textures) -> bpy.types.NodeTree:
    """The first read is the material's own image nodes, and the group holds the others.

    A group is never given other images, so a copy of a material cannot change its original.
    """
    has_extras = any(role in textures for role in EXTRA_SOCKETS)
    roles = SOCKETS | EXTRA_SOCKETS if has_extras else SOCKETS
    wanted = {
        f"{role} {n}": textures.get(role, (None, "Linear"))
        for role in roles
        for n in range(1, reads)
    }
    for tree in bpy.data.node_groups:
        if tree.get(MARK) == NAME and not tree.library and _textures(tree) == wanted:
            return tree
    tree = bpy.data.node_groups.new(f"Matsmith {NAME}", "ShaderNodeTree")
    tree[MARK] = NAME
    _build(Graph(tree), reads, has_extras=has_extras)
    for name, (image, interpolation) in wanted.items():
        tree.nodes[name].image, tree.nodes[name].interpolation = image, interpolation
        tree.nodes[name].mute = image is None
    return tree


def _textures(tree: bpy.types.NodeTree) -> Textures:
    return {n.name: (n.image, n.interpolation) for n in tree.nodes if n.type == "TEX_IMAGE"}


def _build(graph: Graph, reads: int, *, has_extras: bool) -> None:
    graph.shield()
    maps = {role: [graph.input(*socket, hide_value=True)] for role, socket in SOCKETS.items()}
    *vectors, weights, turns, shades = (
        graph.input(name, "Vector", hide_value=True)
        for name in (*VECTORS[1:], "Weights", "Turns", "Shades")
    )
    relief = graph.input("Follow Height", "Float", 10, min_value=0, max_value=40)

    def other_reads(role: str, kind: str) -> Iterator[Value]:
        for number in range(1, reads):
            colour = graph.node("ShaderNodeTexImage", vectors[number - 1], name=f"{role} {number}")
            yield graph.node("ShaderNodeRGBToBW", colour[0])[0] if kind == "Float" else colour[0]

    for role, (_, kind) in SOCKETS.items():
        maps[role] += other_reads(role, kind)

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
    # These come last, as a node keeps its links to another group's sockets by their numbers.
    for role, (name, kind) in EXTRA_SOCKETS.items() if has_extras else ():
        first = graph.input(name, kind, hide_value=True)
        graph.output(name, weighted([first, *other_reads(role, kind)]), kind)
