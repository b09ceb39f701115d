"""Our nodes in a material's tree. They are found again by name, so the artist's edits stay."""

import bpy
from bpy.types import Node, NodeSocket

from .. import versions

# The textures' rows, from the top.
ROWS = {"basecolor": 700, "metallic": 330, "roughness": -40, "normal": -410, "height": -780}
GROUP = "ShaderNodeGroup"
# role: node type, frame, position
LAYOUT: dict[str, tuple[str, str | None, tuple[float, float]]] = {
    "coordinates": ("ShaderNodeTexCoord", "Mapping", (-1930, 100)),
    "mapping": ("ShaderNodeMapping", "Mapping", (-1740, 100)),
    "placement": (GROUP, "Mapping", (-1540, 100)),
    **{role: ("ShaderNodeTexImage", "Textures", (-1230, y)) for role, y in ROWS.items()},
    # Box mapping reads each map from three sides. The map's own node is the view along Z.
    **{
        f"{role} X": ("ShaderNodeTexImage", "Textures", (-1230, y + 70)) for role, y in ROWS.items()
    },
    **{
        f"{role} Y": ("ShaderNodeTexImage", "Textures", (-1230, y + 35)) for role, y in ROWS.items()
    },
    **{f"{role} blend": (GROUP, "Textures", (-940, y + 70)) for role, y in ROWS.items()},
    **{f"{role} level": (GROUP, "Adjustments", (-650, y)) for role, y in ROWS.items()},
    "variation": (GROUP, "Adjustments", (-440, 700)),
    "normal_map": (GROUP, "Relief", (-650, -410)),
    "displacement": ("ShaderNodeDisplacement", "Relief", (-650, -780)),
    "hold": (GROUP, "Relief", (-440, -780)),
    "shader": ("ShaderNodeBsdfPrincipled", None, (-130, 260)),
    "output": ("ShaderNodeOutputMaterial", None, (240, 260)),
    "cycles_output": ("ShaderNodeOutputMaterial", None, (240, -480)),
}
LAYOUT_TOP, CLEARANCE = 840, 700


def find(material: bpy.types.Material, role: str) -> Node | None:
    return material.node_tree.nodes.get(_name(role)) if material.node_tree else None


def is_ours(node: Node) -> bool:
    return bool(node.name.startswith(_name("")))


def _name(role: str) -> str:
    return f"Matsmith {role}"


class Tree:
    """Adds nodes where they are missing. A link is made only where one of its ends is new."""

    def __init__(self, material: bpy.types.Material) -> None:
        versions.enable_nodes(material)
        self.material, self.nodes, self.links = (
            material,
            material.node_tree.nodes,
            material.node_tree.links,
        )
        self.new: set[str] = set()
        self.is_first = find(material, "shader") is None
        if self.is_first:
            self._adopt_plain_shader()
        self.origin = self._origin()

    def node(self, role: str, group: bpy.types.NodeTree | None = None) -> Node:
        if node := find(self.material, role):
            return node
        kind, frame, _ = LAYOUT[role]
        node = self.nodes.new(kind)
        if group:
            node.node_tree, node.width, node.show_options = group, 180, False
        self._claim(node, role, self.origin)
        if frame:
            if (parent := find(self.material, f"{frame} frame")) is None:
                parent = self.nodes.new("NodeFrame")
                parent.name, parent.label, parent.select = _name(f"{frame} frame"), frame, False
            node.parent = parent
        return node

    def link(self, source: str, output: str, target: str, socket: str) -> None:
        start, end = self.node(source).outputs[output], self.node(target).inputs[socket]
        if (source in self.new or target in self.new) and not end.is_linked:
            self.links.new(start, end)

    def splice(
        self,
        role: str,
        group: bpy.types.NodeTree,
        after: str | Node,
        socket: str = "",
        *,
        hide: bool = False,
    ) -> Node:
        """Put a group between a node's first output and all that it feeds."""
        node = self.node(role, group)
        if role in self.new:
            node.hide = hide
            source = (self.node(after) if isinstance(after, str) else after).outputs[0]
            self._move_links(source, node.outputs[0])
            self.links.new(source, node.inputs[socket or 0])
        return node

    def unsplice(self, role: str, socket: str = "") -> None:
        if node := find(self.material, role):
            for link in node.inputs[socket or 0].links:
                self._move_links(node.outputs[0], link.from_socket)
            self.remove(role)

    def swap(self, role: str, group: bpy.types.NodeTree) -> None:
        """Replace a group node, keeping the values and links of the sockets that both have."""
        old = self.node(role, group)
        if old.node_tree and old.node_tree.get("matsmith") == group["matsmith"]:
            return
        old.name = "replaced"
        new = self.node(role, group)
        new.parent = old.parent
        new.location = old.location
        for socket in (socket for socket in old.inputs if socket.name in new.inputs):
            new.inputs[socket.name].default_value = socket.default_value
            for link in socket.links:
                self.links.new(link.from_socket, new.inputs[socket.name])
        for socket in (socket for socket in old.outputs if socket.name in new.outputs):
            self._move_links(socket, new.outputs[socket.name])
        self.nodes.remove(old)

    def remove(self, role: str) -> None:
        if node := find(self.material, role):
            frame = node.parent
            self.nodes.remove(node)
            ours = frame and is_ours(frame)
            if ours and not any(other.parent == frame for other in self.nodes):
                self.nodes.remove(frame)

    def last(self, *roles: str) -> str:
        """The last of a chain's nodes that is there."""
        return next((role for role in reversed(roles) if find(self.material, role)), roles[0])

    def _move_links(self, old: NodeSocket, new: NodeSocket) -> None:
        for end in [link.to_socket for link in old.links]:
            self.links.new(new, end)

    def _claim(self, node: Node, role: str, origin: tuple[float, float]) -> None:
        x, y = LAYOUT[role][2]
        node.name, node.location, node.select = _name(role), (origin[0] + x, origin[1] + y), False
        self.new.add(role)

    def _adopt_plain_shader(self) -> None:
        """A tree of just a Principled BSDF and an output becomes ours, with its settings."""
        nodes = {node.bl_idname: node for node in self.nodes}
        roles = {LAYOUT[role][0]: role for role in ("shader", "output")}
        if len(self.nodes) == 2 and nodes.keys() == roles.keys():
            for kind, role in roles.items():
                self._claim(nodes[kind], role, (0, 0))

    def _origin(self) -> tuple[float, float]:
        """Where our nodes already are, or else clear space below the artist's."""
        if shader := find(self.material, "shader"):
            x, y = LAYOUT["shader"][2]
            return shader.location.x - x, shader.location.y - y
        heights = [_height_of(node) for node in self.nodes]
        return 0, min(heights) - CLEARANCE - LAYOUT_TOP if heights else 0


def _height_of(node: Node) -> float:
    """A node's location is relative to its frame."""
    return float(node.location.y) + (_height_of(node.parent) if node.parent else 0)
