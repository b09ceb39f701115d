"""Reads a material's nodes to tell how it can leave Blender."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

import bpy
from bpy.types import Node, NodeSocket

from ..material import mapping
from ..material.tree import find, value

# The shader's inputs that become maps. Occlusion is on the glTF exporter's own node.
CHANNELS = ("Base Color", "Roughness", "Metallic", "Normal", "Alpha", "Occlusion")
EMISSION = ("Emission Color", "Emission Strength")
# What these give depends on their inputs alone, and not on the place.
PURE = {
    *("MATH", "VECT_MATH", "VECTOR_ROTATE", "MIX", "MIX_RGB", "CLAMP", "MAP_RANGE", "MAPPING"),
    *("RGB", "VALUE", "VALTORGB", "RGBTOBW", "HUE_SAT", "GAMMA", "INVERT", "BRIGHTCONTRAST"),
    *("CURVE_RGB", "CURVE_VEC", "CURVE_FLOAT", "BLACKBODY", "REROUTE", "FRAME"),
    *("SEPXYZ", "COMBXYZ", "SEPARATE_COLOR", "COMBINE_COLOR", "GROUP_INPUT", "GROUP_OUTPUT"),
}
UNDERSTOOD = {"TEX_IMAGE", "NORMAL_MAP", "UVMAP", "VERTEX_COLOR", "TEX_COORD"}  # By exporters.
PLACED = {"OBJECT_INFO", "NEW_GEOMETRY", "VECT_TRANSFORM"}


class Route(Enum):
    AS_IT_IS = auto()
    TILE = auto()
    """One tile is flattened, and the mesh gets UVs that repeat it."""
    ATLAS = auto()
    """The whole surface is baked."""


@dataclass(frozen=True)
class Tile:
    images: list[Node]
    vector: NodeSocket | None
    """Where they are all read. `None` is at the UVs."""


class Look:
    def __init__(self, material: bpy.types.Material) -> None:
        self.material = material
        tree = material.node_tree if is_noded(material) else None
        self.output = tree.get_output_node("CYCLES") if tree else None
        last = source(self.output.inputs["Surface"]) if self.output else None
        self.is_whole = last is None or last.node.type == "BSDF_PRINCIPLED"
        """One Principled BSDF is all of its shading."""
        self.is_ours = bool(last and find(material, "shader") in upstream([last.node]))
        self.shader = last and last.node if self.is_whole else None
        if self.is_ours and not self.shader:
            self.shader = find(material, "shader")
        self.tile = self._tile() if self.shader else None

    def route(self, obj: bpy.types.Object) -> Route:
        if not self.shader or (not self.is_ours and self._is_understood()):
            return Route.AS_IT_IS
        blended = find(self.material, "blend") and mapping.is_blended(self.material, obj)
        return Route.TILE if self.tile and not blended else Route.ATLAS

    def inputs(self) -> dict[str, NodeSocket]:
        """The channels that it has, and the emission's inputs if they vary."""
        assert self.shader
        found = {name: self.shader.inputs[name] for name in CHANNELS[:-1]}
        for node in self.material.node_tree.nodes:
            if node.type == "GROUP" and node.node_tree and node.node_tree.name.startswith("glTF"):
                found |= {each.name: each for each in node.inputs if each.name == "Occlusion"}
        colour, strength = (self.shader.inputs[name] for name in EMISSION)
        if strength.is_linked or (colour.is_linked and strength.default_value):
            found |= dict(zip(EMISSION, (colour, strength), strict=True))
        return found

    def lost_inputs(self) -> list[str]:
        """Those that have nodes of their own, and get no map."""
        assert self.shader
        linked = (each.name for each in self.shader.inputs if source(each))
        return [name for name in linked if name not in (*CHANNELS, *EMISSION)]

    def images(self) -> list[Node]:
        nodes = upstream([self.output] if self.output else [])
        return [node for node in _within(nodes) if node.type == "TEX_IMAGE" and node.image]

    def density(self) -> float | None:
        """Its own pixels in a scene unit, where that is known."""
        node, size = (
            find(self.material, "basecolor"),
            value(self.material, "placement", "Tile Size"),
        )
        return node.image.size[0] / size if self.is_ours and node and node.image and size else None

    def differs_by_object(self) -> bool:
        """It depends on where an object is, or on which one it is."""
        own = {find(self.material, role) for role in ("placement", "normal_map")}
        nodes = _within(node for node in upstream([self.shader]) if node not in own)
        return (
            mapping.current(self.material) == "world"
            or bool(value(self.material, "placement", "Object Offset"))
            or any(
                node.type in PLACED
                or (node.type == "TEX_COORD" and node.object)
                or (node.type == "ATTRIBUTE" and node.attribute_type != "GEOMETRY")
                for node in nodes
            )
        )

    def _is_understood(self) -> bool:
        """Images and colour attributes, linked straight to the shader."""
        nodes = upstream([self.shader])[1:]
        return all(
            node.type in UNDERSTOOD
            and not node.mute
            and (node.type != "TEX_IMAGE" or _is_flat(node))
            and (node.type != "NORMAL_MAP" or node.space == "TANGENT")
            and (
                node.type != "TEX_COORD" or {s.name for s in node.outputs if s.is_linked} == {"UV"}
            )
            for node in nodes
        )

    def _tile(self) -> Tile | None:
        """If it depends on the place only through images that are all read at one vector."""
        normal, blend = (find(self.material, role) for role in ("normal_map", "blend"))
        waiting, images, seen = list(self.inputs().values()), [], set()
        while waiting:
            if (socket := source(waiting.pop())) is None or socket in seen:
                continue
            seen.add(socket)
            if (node := socket.node).type == "TEX_IMAGE":
                images.append(node)
            elif node == blend:
                waiting.append(node.inputs[socket.name])
            elif node == normal and "Color" in node.inputs:  # The box mapping of 0.1 has three.
                waiting += [node.inputs["Color"], node.inputs["Strength"]]
            elif _is_pure(node):
                waiting += node.inputs
            else:
                return None
        vectors = {source(node.inputs["Vector"]) for node in images} or {None}
        if len(vectors) > 1 or not all(_is_flat(n) and n.extension == "REPEAT" for n in images):
            return None
        (vector,) = vectors
        return Tile(images, vector) if vector is None or self._is_linear(vector) else None

    def _is_linear(self, vector: NodeSocket) -> bool:
        """Across a face, so that UVs at its corners give the same."""
        node = vector.node
        if node.type == "TEX_COORD":
            return vector.name in ("UV", "Object", "Generated")
        if node.type == "MAPPING" or node == find(self.material, "placement"):
            given = [(each.name, found) for each in node.inputs if (found := source(each))]
            places = ("Vector", "UV", "Position")
            return all(name in places and self._is_linear(found) for name, found in given)
        return bool(node.type == "UVMAP")


def is_noded(material: bpy.types.Material) -> bool:
    return bool(material.node_tree and getattr(material, "use_nodes", True))


def source(socket: NodeSocket) -> NodeSocket | None:
    """What feeds an input, through any reroutes."""
    link = next((each for each in socket.links if each.is_valid and not each.is_muted), None)
    if link and link.from_node.type == "REROUTE":
        return source(link.from_node.inputs[0])
    return link.from_socket if link else None


def upstream(nodes: Iterable[Node]) -> list[Node]:
    """These first, and then all that feeds them."""
    found = list(nodes)
    for node in found:
        feeding = dict.fromkeys(each.node for each in map(source, node.inputs) if each)
        found += [each for each in feeding if each not in found]
    return found


def _within(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        if node.type == "GROUP" and node.node_tree:
            yield from _within(node.node_tree.nodes)


def _is_pure(node: Node) -> bool:
    if node.type == "NORMAL_MAP":
        return bool(node.space == "TANGENT")
    return all(each.type in PURE or each.type == "GROUP" for each in _within([node]))


def _is_flat(node: Node) -> bool:
    return node.projection == "FLAT" and (
        not node.image or node.image.source in ("FILE", "GENERATED")
    )
