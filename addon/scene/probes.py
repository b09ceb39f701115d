"""Copies of a material that emit what is to be baked."""

from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import NodeSocket

from .. import versions
from ..material.nodes import spaces
from ..material.nodes.graph import Graph, group
from ..material.tree import find, value
from .freezing import RANDOM
from .looks import EMISSION, Look, source

# On the mesh that is baked: the world directions of the exported UVs' tangent frame.
TANGENT, BITANGENT = "matsmith_tangent", "matsmith_bitangent"
CORNERS = "matsmith_corners"
# The bytes that one bake gives, three to a channel.
PACKED = ("red", "green", "blue", "x", "y", "roughness", "metallic", "alpha", "occlusion")


@dataclass(frozen=True)
class Probe:
    packed: bpy.types.Material
    emission: bpy.types.Material | None


def surface(look: Look) -> Probe:
    return Probe(_packed(look, tile=False), _emission(look, tile=False))


def tile(look: Look) -> Probe:
    """For a level square whose UVs are one tile."""
    return Probe(_packed(look, tile=True), _emission(look, tile=True))


def vector(look: Look) -> bpy.types.Material:
    """Where its tile is read."""
    copy = Look(look.material.copy())
    assert copy.tile and copy.tile.vector
    return _emit(copy, copy.tile.vector)


def corner_attribute() -> bpy.types.Material:
    material = bpy.data.materials.new("Corners")
    versions.enable_nodes(material)
    node = material.node_tree.nodes.new("ShaderNodeAttribute")
    node.attribute_name = CORNERS
    return _emit(Look(material), node.outputs["Vector"])


def unpack(baked: np.ndarray) -> np.ndarray:
    """From H x W x RGB floats to H x W x PACKED bytes."""
    return np.delete(np.rint(baked).astype("<u4").view(np.uint8), [3, 7, 11], axis=2)


def give_instances_their_random() -> None:
    """In every shader, where an object has it as a property."""
    trees = [each.node_tree for each in bpy.data.materials if each.node_tree]
    for tree in [*trees, *bpy.data.node_groups]:
        infos = [node for node in tree.nodes if node.bl_idname == "ShaderNodeObjectInfo"]
        for socket in (node.outputs["Random"] for node in infos):
            if ends := [link.to_socket for link in socket.links]:
                node = _add(tree, _random(), {"Random": socket})
                for end in ends:
                    tree.links.new(node.outputs[0], end)


def _packed(look: Look, *, tile: bool) -> bpy.types.Material:
    copy = _copy(look, tile=tile)
    tree, inputs = copy.material.node_tree, copy.inputs()
    given = {name: _given(socket) for name, socket in inputs.items() if name not in EMISSION}
    if not source(inputs["Normal"]):
        given["Normal"] = tree.nodes.new("ShaderNodeNewGeometry").outputs["Normal"]
    given["Darkened"] = value(copy.material, "darkening", "Amount")
    return _emit(copy, _add(tree, _pack(), given).outputs[0])


def _emission(look: Look, *, tile: bool) -> bpy.types.Material | None:
    if EMISSION[0] not in look.inputs():
        return None
    copy = _copy(look, tile=tile)
    given = {name: _given(copy.inputs()[name]) for name in EMISSION}
    return _emit(copy, _add(copy.material.node_tree, _glow(), given).outputs[0])


def _copy(look: Look, *, tile: bool) -> Look:
    copy = Look(look.material.copy())
    if not tile:
        return copy
    assert copy.tile
    tree = copy.material.node_tree
    for node in copy.tile.images:
        _unlink(node.inputs["Vector"])
    for node in (node for node in tree.nodes if node.type == "NORMAL_MAP"):
        node.uv_map = ""
    if blend := find(copy.material, "blend"):
        for link in [link for output in blend.outputs for link in output.links]:
            if first := source(blend.inputs[link.from_socket.name]):
                tree.links.new(first, link.to_socket)
    if normal := find(copy.material, "normal_map"):
        for name, axis in zip(("Right", "Up", "Normal"), spaces.AXES, strict=True):
            _unlink(normal.inputs[name])
            normal.inputs[name].default_value = axis
    return copy


def _given(socket: NodeSocket) -> object:
    return source(socket) or socket.default_value


def _add(
    tree: bpy.types.NodeTree, inner: bpy.types.NodeTree, given: dict[str, object]
) -> bpy.types.Node:
    node = tree.nodes.new("ShaderNodeGroup")
    node.node_tree = inner
    for name, each in given.items():
        if isinstance(each, NodeSocket):
            tree.links.new(each, node.inputs[name])
        else:
            node.inputs[name].default_value = each
    return node


def _unlink(socket: NodeSocket) -> None:
    for link in socket.links:
        socket.id_data.links.remove(link)


def _emit(look: Look, socket: NodeSocket) -> bpy.types.Material:
    assert look.output
    for each in look.output.inputs:
        _unlink(each)
    look.material.node_tree.links.new(socket, look.output.inputs["Surface"])
    look.material.cycles.emission_sampling = "NONE"
    return look.material


@group("Pack")
def _pack(graph: Graph) -> None:
    """A float holds three bytes exactly. The nodes are most of a bake's time, and so run once."""
    colour = graph.input("Base Color", "Color")
    linear = graph.vector(*(colour @ tuple(row) for row in versions.scene_to_srgb_primaries()))
    curve = graph.node("ShaderNodeGamma", linear.max(0), 1 / 2.4)[0]
    srgb = (linear * 12.92).min(curve.do("MULTIPLY_ADD", 1.055, -0.055).max(0.04045))
    normal = graph.input("Normal", "Vector").unit() * spaces.facing(graph)
    x, y = (
        (normal @ spaces.on_mesh(graph, name).unit()).do("MULTIPLY_ADD", 0.5, 0.5)
        for name in (TANGENT, BITANGENT)
    )
    greys = [graph.input(n, "Float", 1) for n in ("Roughness", "Metallic", "Alpha", "Occlusion")]
    # An engine must not apply again the part of the occlusion that the colour has had.
    greys[-1] /= graph.input("Darkened", "Float") * (greys[-1] - 1) + 1
    # A level normal is 127.5, which must round one way all over a face.
    triples = srgb, graph.vector(x, y, greys[0]), graph.vector(*greys[1:])
    levels = (each.clamp().do("MULTIPLY_ADD", 255, 0.51).floor() for each in triples)
    graph.output("Packed", graph.vector(*(each @ (1, 256, 65536) for each in levels)))


@group("Glow")
def _glow(graph: Graph) -> None:
    colour, strength = graph.input(EMISSION[0], "Color"), graph.input(EMISSION[1], "Float")
    graph.output("Glow", colour * strength)


@group("Instance Random")
def _random(graph: Graph) -> None:
    own = spaces.on_object(graph, RANDOM).xyz()[0]
    graph.output("Random", own + graph.input("Random", "Float") * (own > 0).complement(), "Float")
