"""The node tree: stock nodes, found again by name, so that the artist's edits outlive a result."""

import bpy
from bpy.types import Node

from matsmith.contract.record import Record

from .. import versions
from .surface import Surface

# role: node type, frame, position
LAYOUT = {
    "coordinates": ("ShaderNodeTexCoord", "Mapping", (-1290, 0)),
    "mapping": ("ShaderNodeMapping", "Mapping", (-1090, 0)),
    "basecolor": ("ShaderNodeTexImage", "Textures", (-800, 560)),
    "metallic": ("ShaderNodeTexImage", "Textures", (-800, 270)),
    "roughness": ("ShaderNodeTexImage", "Textures", (-800, -20)),
    "normal": ("ShaderNodeTexImage", "Textures", (-800, -310)),
    "height": ("ShaderNodeTexImage", "Textures", (-800, -600)),
    "normal_map": ("ShaderNodeNormalMap", "Relief", (-420, -310)),
    "displacement": ("ShaderNodeDisplacement", "Relief", (-420, -560)),
    "shader": ("ShaderNodeBsdfPrincipled", None, (-130, 260)),
    "output": ("ShaderNodeOutputMaterial", None, (240, 260)),
    "cycles_output": ("ShaderNodeOutputMaterial", None, (240, -480)),
}
LABELS = {
    "basecolor": "Base Color",
    "metallic": "Metallic",
    "roughness": "Roughness",
    "normal": "Normal",
    "height": "Height",
}
LAYOUT_TOP, CLEARANCE = 640, 700
BOX_BLEND = 0.2


def find(material: bpy.types.Material, role: str) -> Node | None:
    return material.node_tree.nodes.get(_name(role)) if material.node_tree else None


def _name(role: str) -> str:
    return f"Matsmith {role}"


class Tree:
    """Adds whichever of our nodes are missing. A link is made only where one of its ends is new."""

    def __init__(self, material: bpy.types.Material) -> None:
        versions.enable_nodes(material)
        self.material, self.tree = material, material.node_tree
        self.new: set[str] = set()
        self.is_first = find(material, "shader") is None
        if self.is_first:
            self._adopt_plain_shader()
        self.origin = self._origin()

    def wire(self, images: dict[str, bpy.types.Image], record: Record, surface: Surface) -> None:
        coordinates = find(self.material, "coordinates")
        boxed = coordinates.outputs["Object"].is_linked if coordinates else not surface.has_uvs
        self._link("coordinates", "Object" if boxed else "UV", "mapping", "Vector")
        for role, image in images.items():
            node = self._node(role)
            node.image = image
            if role in self.new:
                node.label = LABELS[role]
                if boxed:
                    node.projection, node.projection_blend = "BOX", BOX_BLEND
            self._link("mapping", "Vector", role, "Vector")
        for role in ("basecolor", "metallic", "roughness"):
            self._link(role, "Color", "shader", LABELS[role])
        # A normal map needs the UVs' tangents. Without them the height alone makes the relief.
        if not boxed:
            self._link("normal", "Color", "normal_map", "Color")
            self._link("normal_map", "Normal", "shader", "Normal")
            versions.shade_from_undisplaced(self._node("normal_map"))
        self._link("height", "Color", "displacement", "Height")
        if self.is_first or not self._node("shader").outputs["BSDF"].is_linked:
            self._wire_outputs(boxed=boxed)
            self.material.displacement_method = "BOTH" if surface.displaceable else "BUMP"
        self._fit(record, surface)
        self.tree.nodes.active = self._node("basecolor")  # What Solid view shows as the texture.

    def _wire_outputs(self, *, boxed: bool) -> None:
        """Displacement goes to Cycles alone: EEVEE would add a bump to the normal map's relief."""
        if (eevee := self.tree.get_output_node("EEVEE")) is None:
            eevee = self._node("output")
        cycles = self.tree.get_output_node("CYCLES")
        if cycles in (None, eevee) and not boxed:
            cycles = self._node("cycles_output")
            cycles.target, cycles.label = "CYCLES", "Cycles Output"
            eevee.is_active_output = True  # glTF export follows the active one.
        for link in eevee.inputs["Displacement"].links:
            self.tree.links.remove(link)
        for output in {eevee, cycles or eevee}:
            self.tree.links.new(self._node("shader").outputs["BSDF"], output.inputs["Surface"])
            if boxed or output != eevee:
                source = self._node("displacement").outputs["Displacement"]
                self.tree.links.new(source, output.inputs["Displacement"])

    def _fit(self, record: Record, surface: Surface) -> None:
        scale = self._node("mapping").inputs["Scale"].default_value
        if "mapping" in self.new:
            scale[1] = record.width / record.height
        displacement = self._node("displacement")
        displacement.space = "WORLD"
        displacement.inputs["Midlevel"].default_value = record.midlevel
        tile_width = surface.uv_length / (abs(scale[0]) or 1)
        displacement.inputs["Scale"].default_value = record.depth * tile_width

    def _node(self, role: str) -> Node:
        if node := find(self.material, role):
            return node
        kind, frame, _ = LAYOUT[role]
        node = self.tree.nodes.new(kind)
        self._claim(node, role, self.origin)
        if frame:
            if (parent := find(self.material, f"{frame} frame")) is None:
                parent = self.tree.nodes.new("NodeFrame")
                parent.name, parent.label, parent.select = _name(f"{frame} frame"), frame, False
            node.parent = parent
        return node

    def _claim(self, node: Node, role: str, origin: tuple[float, float]) -> None:
        x, y = LAYOUT[role][2]
        node.name, node.location, node.select = _name(role), (origin[0] + x, origin[1] + y), False
        self.new.add(role)

    def _link(self, source: str, output: str, target: str, socket: str) -> None:
        start, end = self._node(source).outputs[output], self._node(target).inputs[socket]
        if (source in self.new or target in self.new) and not end.is_linked:
            self.tree.links.new(start, end)

    def _adopt_plain_shader(self) -> None:
        """A tree of just a Principled BSDF and an output becomes ours, with its settings."""
        nodes = {node.bl_idname: node for node in self.tree.nodes}
        roles = {LAYOUT[role][0]: role for role in ("shader", "output")}
        if len(self.tree.nodes) == 2 and nodes.keys() == roles.keys():
            for kind, role in roles.items():
                self._claim(nodes[kind], role, (0, 0))

    def _origin(self) -> tuple[float, float]:
        """Where our nodes already are, or else clear space below the artist's."""
        if shader := find(self.material, "shader"):
            x, y = LAYOUT["shader"][2]
            return shader.location.x - x, shader.location.y - y
        heights = [_height_of(node) for node in self.tree.nodes]
        return 0, min(heights) - CLEARANCE - LAYOUT_TOP if heights else 0


def _height_of(node: Node) -> float:
    """A node's location is relative to its frame."""
    return float(node.location.y) + (_height_of(node.parent) if node.parent else 0)
