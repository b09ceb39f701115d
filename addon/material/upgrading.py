"""The part of the migration that moves a node tree of Matsmith 0.1 to today's.

It waits for the material's next edit, so that a file that is only opened renders as it did.
"""

import bpy

from matsmith.contract.record import MAPS

from . import displacing, mapping, surface, wiring
from .nodes import placing, shading
from .nodes.graph import MARK, release
from .tree import BOXED, SHARED, Tree, find, is_ours, position, value

OTHER_SIDES = (" X", " Y")
FRAMES = ("Mapping", "Textures", "Adjustments", "Relief")


def is_old(material: bpy.types.Material) -> bool:
    node = find(material, "placement")
    return bool(
        node and node.node_tree and node.node_tree.get(MARK) in ("UV Mapping", "Box Mapping")
    )


def note_mapping(material: bpy.types.Material) -> None:
    if is_old(material) and (node := find(material, "placement")) and mapping.MODE not in node:
        by_uvs = "uv" if value(material, "placement", "Real Size", 1) else "plain"
        node[mapping.MODE] = "box" if "Weights" in node.outputs else by_uvs


def was_edited(material: bpy.types.Material) -> bool:
    """By hand, in a way that 0.1 would have followed up."""
    node = find(material, "displacement")
    method = node.get(displacing.METHOD) if node else None
    swapped = any(len(set(_side_images(material, role))) > 1 for role in MAPS)
    return swapped or method not in (None, material.displacement_method)


def upgrade(material: bpy.types.Material) -> None:
    if not is_old(material) or material.library:
        return
    note_mapping(material)
    tree, mode = Tree(material.matsmith), mapping.current(material)
    tree.origin = position(tree.node("shader"))
    for role in MAPS:
        if len(found := _side_images(material, role)) == 3:  # The odd one out is the new one.
            tree.node(role).image = min(found, key=found.count)
        if blend := find(material, f"{role} blend"):
            tree.move_links(blend.outputs[0], tree.node(role).outputs["Color"])
        for part in (" blend", *OTHER_SIDES):
            tree.remove(role + part)
        tree.node(role).hide = True
    _replace(tree, "placement", placing.placement(placing.Features(uv=True)))
    _replace(tree, "normal_map", shading.normal())
    tree.node("placement")[mapping.MODE], tree.node("placement").label = mode, "Placement"
    for role in (role for role in SHARED | BOXED if find(material, role)):
        tree.arrange(role)
    for frame in filter(None, (find(material, f"{name} frame") for name in FRAMES)):
        if not any(node.parent == frame for node in tree.nodes):
            tree.nodes.remove(frame)
    wiring.wire(tree)
    _join_outputs(tree)
    mapping.measure(material)
    _displace(material)


def _side_images(material: bpy.types.Material, role: str) -> list[bpy.types.Image]:
    return [node.image for side in ("", *OTHER_SIDES) if (node := find(material, role + side))]


def _replace(tree: Tree, role: str, group: bpy.types.NodeTree) -> None:
    """Keeps the values and the links of the sockets that both have, and of the view from above."""
    old = tree.node(role, group)
    old.name, old_group = "replaced", old.node_tree
    new = tree.node(role, group)
    for socket in old.inputs:
        name = "Position" if "Weights" in old.outputs else "UV"
        if twin := new.inputs.get(
            name if socket.name == "Vector" else socket.name.removesuffix(" Z")
        ):
            twin.default_value = socket.default_value
            for link in socket.links:
                tree.links.new(link.from_socket, twin)
    for socket in old.outputs:
        name = socket.name[:-2] if socket.name.endswith((*OTHER_SIDES, " Z")) else socket.name
        if twin := new.outputs.get(name):
            tree.move_links(socket, twin)
    tree.nodes.remove(old)
    release(old_group)


def _join_outputs(tree: Tree) -> None:
    """There was a second one for Cycles. What the artist had wired to only that moves over."""
    output = tree.material.node_tree.get_output_node("EEVEE") or tree.node("output")
    if (second := find(tree.material, "cycles_output")) and second != output:
        for socket in second.inputs:
            twin = output.inputs[socket.name]
            is_free = all(is_ours(link.from_node) for link in twin.links)
            for link in socket.links:
                if is_free and not (twin.is_linked and is_ours(link.from_node)):
                    tree.links.new(link.from_socket, twin)
        tree.nodes.remove(second)
    if not output.inputs["Displacement"].is_linked:
        last = find(tree.material, "hold") or tree.node("displacement")
        tree.links.new(last.outputs[0], output.inputs["Displacement"])


def _displace(material: bpy.types.Material) -> None:
    count = 0
    for obj in (obj for obj in surface.wearers(material) if not obj.library):
        for modifier in [m for m in obj.modifiers if m.type == "NODES" and m.node_group]:
            if (group := modifier.node_group).get(MARK) == "Subdivide":
                count += displacing.count_faces(obj)
                obj.modifiers.remove(modifier)
                release(group)
    if count:
        displacing.turn_on(material, count)
    else:
        Tree(material.matsmith).node("displacement").pop(displacing.METHOD, None)
        displacing.follow_method(material)
