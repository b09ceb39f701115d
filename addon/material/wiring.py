"""From coordinates through the textures to the outputs, for each mapping."""

import bpy

from matsmith.contract.record import MAPS

from .nodes import placing, shading
from .tree import Tree, find, is_ours

LABELS = {
    "basecolor": "Base Color",
    "metallic": "Metallic",
    "roughness": "Roughness",
    "normal": "Normal",
    "height": "Height",
}
OTHER_SIDES = (" X", " Y")
METHOD = "matsmith_method"


def is_boxed(material: bpy.types.Material) -> bool:
    node = find(material, "placement")
    return bool(node and "Weights" in node.outputs)


def is_displaced(material: bpy.types.Material) -> bool:
    return find(material, "hold") is not None


def texture(material: bpy.types.Material, role: str) -> bpy.types.Node | None:
    """The image node that feeds a map's input: ours, or the artist's own in its place."""
    ends = {"normal": ("normal_map", "Color"), "height": ("displacement", "Height")}
    owner, name = ends.get(role, ("shader", LABELS[role]))
    node = find(material, owner)
    # Back through our own groups and any reroutes.
    while node and (socket := _input(node, name)) and socket.is_linked:
        link = socket.links[0]
        node, name = link.from_node, "Color"
        if node.type == "TEX_IMAGE" and link.from_socket.name == "Color":
            return node
        if not (node.type == "REROUTE" or is_ours(node)) or not link.is_valid:
            break
    return find(material, role)


def textures(material: bpy.types.Material, role: str) -> list[bpy.types.Node]:
    nodes = (texture(material, role), *(find(material, role + s) for s in ("", *OTHER_SIDES)))
    return [node for node in dict.fromkeys(nodes) if node]


def all_images(material: bpy.types.Material) -> list[bpy.types.Image]:
    return [node.image for role in MAPS for node in textures(material, role) if node.image]


def match_sides(material: bpy.types.Material) -> None:
    """Box mapping has three nodes for each map. An image that is put in one goes into all."""
    for role in MAPS if is_boxed(material) else ():
        nodes = [node for side in ("", *OTHER_SIDES) if (node := find(material, role + side))]
        if len(nodes) == 3:
            first, second, third = (node.image for node in nodes)
            image = first if second == third else second if first == third else third
            for node in (node for node in nodes if node.image != image):
                node.image = image


def _input(node: bpy.types.Node, name: str) -> bpy.types.NodeSocket | None:
    if node.type == "REROUTE":
        return node.inputs[0]
    return node.inputs.get(name) or node.inputs.get(f"{name} Z")


def wire(tree: Tree, *, boxed: bool) -> None:
    """Add what is missing, and change the mapping if it is the other one."""
    material = tree.material
    changed = find(material, "placement") is not None and is_boxed(material) != boxed
    tree.swap("placement", placing.by_box() if boxed else placing.by_uvs())
    tree.swap("normal_map", shading.box_normal() if boxed else shading.normal())
    if changed:
        for link in tree.node("mapping").inputs["Vector"].links:
            if link.from_node == find(material, "coordinates"):
                tree.links.remove(link)
        tree.new.add("coordinates")
    tree.link("coordinates", "Object" if boxed else "UV", "mapping", "Vector")
    tree.link("mapping", "Vector", "placement", "Vector")
    for role in MAPS:
        _wire_map(tree, role, boxed=boxed)
    for role in ("basecolor", "metallic", "roughness"):
        ending = ("variation",) if role == "basecolor" else ()
        last = tree.last(role, f"{role} blend", f"{role} level", *ending)
        tree.link(last, "Color", "shader", LABELS[role])
    tree.link("placement", "Normal", "normal_map", "Normal")
    tree.link("normal_map", "Normal", "shader", "Normal")
    tree.link(tree.last("height", "height blend"), "Color", "displacement", "Height")
    if "displacement" in tree.new:
        tree.node("displacement").space = "WORLD"  # Or the object's scale would multiply it.
    unseen = tree.is_first or not tree.node("shader").outputs["BSDF"].is_linked
    if unseen:
        _take_outputs(tree)
    if unseen or changed or "displacement" in tree.new:
        wire_displacement(tree, displaced=is_displaced(material))
        follow_method(material)
    if "basecolor" in tree.new:
        tree.nodes.active = tree.node("basecolor")  # What Solid view shows as the texture.


def _wire_map(tree: Tree, role: str, *, boxed: bool) -> None:
    main = tree.node(role)
    if role in tree.new:
        main.label = LABELS[role]
    if not boxed:
        tree.unsplice(f"{role} blend", "Color Z")
        for side in OTHER_SIDES:
            tree.remove(role + side)
    elif role != "normal":
        tree.splice(f"{role} blend", shading.box_blend(), role, "Color Z")
    target = "normal_map" if role == "normal" else f"{role} blend"
    for side in shading.SIDES if boxed else ("",):
        texture = role + side if side in OTHER_SIDES else role
        node = tree.node(texture)
        if node != main and texture in tree.new:
            node.image, node.interpolation = main.image, main.interpolation
            node.label, node.hide = LABELS[role] + side, True
        tree.link("placement", f"Vector{side}", texture, "Vector")
        if boxed or role == "normal":
            tree.link(texture, "Color", target, f"Color{side}")
        for way in ("Right", "Up") if role == "normal" else ():
            tree.link("placement", way + side, target, way + side)
    if boxed:
        tree.link("placement", "Weights", target, "Weights")


def _take_outputs(tree: Tree) -> None:
    node_tree = tree.material.node_tree
    eevee = node_tree.get_output_node("EEVEE") or tree.node("output")
    if (cycles := node_tree.get_output_node("CYCLES")) in (None, eevee):
        cycles = tree.node("cycles_output")
        cycles.target, cycles.label = "CYCLES", "Cycles Output"
        eevee.is_active_output = True  # glTF export follows the active one.
    for output in (eevee, cycles):
        tree.links.new(tree.node("shader").outputs["BSDF"], output.inputs["Surface"])
        for link in output.inputs["Displacement"].links:
            tree.links.remove(link)


def follow_method(material: bpy.types.Material) -> None:
    """As a mere bump the height would cost render time, and shift Cycles' shading by a few percent.

    It acts only when the method changes, so the artist can still mute or unmute the node.
    """
    node, method = find(material, "displacement"), material.displacement_method
    if node and node.get(METHOD) != method:
        node[METHOD], node.mute = method, method == "BUMP"


def wire_displacement(tree: Tree, *, displaced: bool) -> None:
    """An engine turns a linked height into a bump, on top of the normal map's relief.

    So it is linked only where our normal does not build on that bump: on a mesh that has stored
    its own, and with UV mapping in Cycles.
    """
    material, boxed = tree.material, is_boxed(tree.material)
    if displaced:
        hold = tree.splice("hold", shading.hold_seams(), "displacement")
        hold.inputs["UV Seams"].default_value = 0 if boxed else 1
        direction = tree.node("placement").outputs["Normal"]
        tree.links.new(direction, tree.node("displacement").inputs["Normal"])
    else:
        tree.unsplice("hold")
        for link in tree.node("displacement").inputs["Normal"].links:
            if link.from_node == find(material, "placement"):
                tree.links.remove(link)
    source = tree.node(tree.last("displacement", "hold")).outputs[0]
    eevee, cycles = (material.node_tree.get_output_node(each) for each in ("EEVEE", "CYCLES"))
    for output in filter(None, {eevee, cycles}):
        socket = output.inputs["Displacement"]
        if not (displaced or (output != eevee and not boxed)):
            for link in (link for link in socket.links if link.from_socket == source):
                tree.links.remove(link)
        elif not socket.is_linked:
            tree.links.new(source, socket)
