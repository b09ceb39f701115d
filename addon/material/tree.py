"""Our nodes in a material's tree. They are found again by name, so the artist's edits stay."""

from typing import Any

import bpy
from bpy.types import Node, NodeSocket

from .. import versions
from .nodes.graph import MARK, release

Layer = Any
"""The settings of one layer. The base layer's are the material's own, and have no name."""

GROUP = "ShaderNodeGroup"
# Role: node type and position. The material has one of each of these.
SHARED: dict[str, tuple[str, tuple[float, float]]] = {
    "coordinates": ("ShaderNodeTexCoord", (-1480, 0)),
    "mapping": ("ShaderNodeMapping", (-1290, 0)),
    "wetness": (GROUP, (0, 0)),
    "shader": ("ShaderNodeBsdfPrincipled", (0, 0)),
    "displacement": ("ShaderNodeDisplacement", (0, -400)),
    "hold": (GROUP, (170, -400)),
    "output": ("ShaderNodeOutputMaterial", (360, 0)),
    "gltf": (GROUP, (360, -200)),
}
ROWS = {"basecolor": -20, "metallic": -70, "roughness": -120, "normal": -170, "height": -220}
EXTRA_ROWS = {"opacity": -270, "emission": -320, "occlusion": -370}
# Each layer has these, in a box of its own.
BOXED: dict[str, tuple[str, tuple[float, float]]] = {
    "placement": (GROUP, (-1060, 0)),
    **{role: ("ShaderNodeTexImage", (-830, y)) for role, y in (ROWS | EXTRA_ROWS).items()},
    "blend": (GROUP, (-630, 0)),
    **{f"{role} level": (GROUP, (-430, y)) for role, y in ROWS.items()},
    "variation": (GROUP, (-250, -20)),
    "darkening": (GROUP, (-250, -70)),
    "normal_map": (GROUP, (-250, -170)),
    "paint": ("ShaderNodeVertexColor", (-250, -360)),
}
LAYOUT = SHARED | BOXED | {"mix": (GROUP, (0, 0)), "frame": ("NodeFrame", (0, 0))}
STAGES = ("mix", "wetness")  # Each takes the shader's place, and moves it along.
WIDTH, BOX_HEIGHT, STAGE_WIDTH, CLEARANCE = 160, 580, 230, 700


def find(owner: bpy.types.Material | Layer, role: str) -> Node | None:
    """A material stands for its base layer."""
    tree = owner.id_data.node_tree
    return tree.nodes.get(_name(owner, role)) if tree else None


def value(owner: bpy.types.Material | Layer, role: str, socket: str, default: Any = 0) -> Any:
    node = find(owner, role)
    return node.inputs[socket].default_value if node and socket in node.inputs else default


def is_ours(node: Node) -> bool:
    return bool(node.name.startswith("Matsmith "))


def layers_of(material: bpy.types.Material) -> list[Layer]:
    """From the base up."""
    return [material.matsmith, *material.matsmith.layers]


def active_layer(material: bpy.types.Material) -> Layer:
    """The one that the panel shows and the operators act on."""
    return material.matsmith.layers.get(material.matsmith.active_layer) or material.matsmith


def _name(owner: bpy.types.Material | Layer, role: str) -> str:
    is_base = owner == owner.id_data or not owner.name
    return f"Matsmith {role}" if is_base or role in SHARED else f"Matsmith {owner.name} {role}"


class Tree:
    """Adds a layer's nodes where they are missing. A link is made only where one end is new."""

    def __init__(self, layer: Layer) -> None:
        self.layer, self.material = layer, layer.id_data
        versions.enable_nodes(self.material)
        self.nodes, self.links = self.material.node_tree.nodes, self.material.node_tree.links
        self.new: set[str] = set()
        self.is_first = find(layer, "shader") is None
        self.origin = self._origin()
        if self.is_first:
            self._adopt_plain_shader()

    def node(self, role: str, group: bpy.types.NodeTree | None = None) -> Node:
        if node := find(self.layer, role):
            return node
        node = self.nodes.new(LAYOUT[role][0])
        if group:
            node.node_tree, node.show_options = group, False
        if role in STAGES:
            self._make_room(node)
        node.name, node.select = _name(self.layer, role), False
        self.new.add(role)
        self.arrange(role)
        return node

    def arrange(self, role: str) -> None:
        """Put a node where it belongs."""
        node, (x, y) = self.node(role), LAYOUT[role][1]
        if role in STAGES or role == "frame":
            return
        if role in BOXED:
            y -= BOX_HEIGHT * layers_of(self.material).index(self.layer)
            node.width = WIDTH
        elif x >= 0:
            x += STAGE_WIDTH * sum(
                each.name.endswith(STAGES) for each in filter(is_ours, self.nodes)
            )
        node.parent, node.location = None, (self.origin[0] + x, self.origin[1] + y)
        if role in BOXED:
            node.parent = self.node("frame")

    def link(self, source: str, output: str, target: str, socket: str) -> None:
        start, end = self.node(source).outputs[output], self.node(target).inputs[socket]
        if (source in self.new or target in self.new) and not end.is_linked:
            self.links.new(start, end)

    def splice(
        self, role: str, group: bpy.types.NodeTree, source: NodeSocket, *, hide: bool = False
    ) -> Node:
        """Put a group between a socket and all that it feeds."""
        node = self.node(role, group)
        if role in self.new and not node.inputs[0].is_linked:
            node.hide = hide
            self.move_links(source, node.outputs[0])
            self.links.new(source, node.inputs[0])
        return node

    def unsplice(self, role: str) -> None:
        """Remove a node, and join up what ran through it, by its first sockets and by name."""
        if node := find(self.layer, role):
            for number, output in enumerate(node.outputs):
                through = node.inputs.get(output.name) if number else node.inputs[0]
                for link in through.links if through else ():
                    self.move_links(output, link.from_socket)
            self.remove(role)

    def regroup(self, role: str, group: bpy.types.NodeTree) -> Node:
        """Give a node another group with the same sockets."""
        node = self.node(role, group)
        if (old := node.node_tree) != group and not (old and MARK not in old):
            node.node_tree = group
            release(old)
        return node

    def remove(self, role: str) -> None:
        if node := find(self.layer, role):
            group, place = getattr(node, "node_tree", None), position(node)[0]
            self.nodes.remove(node)
            release(group)
            if role in STAGES:
                self._shift(place + 1, -STAGE_WIDTH)

    def move_links(self, old: NodeSocket, new: NodeSocket) -> None:
        for end in [link.to_socket for link in old.links]:
            self.links.new(new, end)

    def _make_room(self, node: Node) -> None:
        x, y = position(find(self.layer, "wetness") or self.node("shader"))
        self._shift(x - 1, STAGE_WIDTH)
        node.location, node.width = (x, y), WIDTH

    def _shift(self, start: float, distance: float) -> None:
        for node in self.nodes:
            if not node.parent and node.type != "FRAME" and node.location.x > start:
                node.location.x += distance

    def _adopt_plain_shader(self) -> None:
        """A tree of just a Principled BSDF and an output becomes ours, with its settings."""
        nodes = {node.bl_idname: node for node in self.nodes}
        roles = {LAYOUT[role][0]: role for role in ("shader", "output")}
        if len(self.nodes) == 2 and nodes.keys() == roles.keys():
            self.origin = 0, 300
            for kind, role in roles.items():
                nodes[kind].name, nodes[kind].select = _name(self.layer, role), False
                self.new.add(role)
                self.arrange(role)

    def _origin(self) -> tuple[float, float]:
        """Where our nodes already are, or else clear space below the artist's."""
        for role in ("placement", "shader"):
            if node := find(self.material, role):
                (x, y), (left, top) = position(node), LAYOUT[role][1]
                return x - left, y - top
        heights = [position(node)[1] for node in self.nodes]
        return 0, min(heights) - CLEARANCE if heights else 0


def position(node: Node) -> tuple[float, float]:
    """A node's location is relative to its frame."""
    x, y = position(node.parent) if node.parent else (0, 0)
    return x + node.location.x, y + node.location.y
