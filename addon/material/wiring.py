"""From the coordinates, through each layer's textures and the mixes, to the one output."""

import bpy
from bpy.types import Node, NodeSocket

from matsmith.contract.record import ALL_MAPS, EXTRAS, MAPS

from .nodes import blending, placing, shading
from .nodes.covering import CHANNELS
from .tree import WIDTH, Layer, Tree, find, is_ours, layers_of

LABELS = {role: name for role, (name, _) in (blending.SOCKETS | blending.EXTRA_SOCKETS).items()}
BLEND_LINKS = (*placing.VECTORS[1:], "Weights", "Turns", "Shades")
LATER = {"basecolor": ("basecolor level", "darkening", "variation"), "normal": ("normal_map",)}
LAST = {"Height": "displacement", "Occlusion": "gltf"}  # The other maps end in the shader.
# A layer's frame has such a custom property while that map is a number, to spare the GPU an image.
EVEN = {"metallic": "matsmith_even_metal", "roughness": "matsmith_even_roughness"}


def is_displaced(material: bpy.types.Material) -> bool:
    return find(material, "hold") is not None


def roles(layer: Layer) -> list[str]:
    """The maps that it has an image node for."""
    even = evened(layer)
    return [role for role in MAPS if role not in even] + [r for r in EXTRAS if find(layer, r)]


def evened(layer: Layer) -> list[str]:
    """The maps whose mean stands in for them."""
    frame = find(layer, "frame")
    return [role for role, mark in EVEN.items() if frame and mark in frame]


def stages(material: bpy.types.Material) -> list[Node]:
    """What the base layer passes through on its way to the shader."""
    mixes = (find(layer, "mix") for layer in layers_of(material)[1:])
    return [node for node in (*mixes, find(material, "wetness")) if node]


def inlet(material: bpy.types.Material, channel: str, stage: int = 0) -> NodeSocket | None:
    """Where a stage takes what lies below it. After the last come the shader and displacement."""
    last = find(material, LAST.get(channel, "shader"))
    node = [*(each for each in stages(material) if channel in each.inputs), last][stage]
    return node.inputs.get(channel) if node else None


def end(layer: Layer, channel: str) -> NodeSocket | None:
    """Where a layer hands one of its maps on."""
    if not layer.name:
        return inlet(layer.id_data, channel)
    mix = find(layer, "mix")
    return mix.inputs.get(f"Layer {channel}") if mix else None


def texture(layer: Layer, role: str) -> Node | None:
    """The image node that feeds a map's input: ours, or the artist's own in its place."""
    channel, normal_map = LABELS[role], find(layer, "normal_map")
    socket = (
        normal_map and normal_map.inputs.get("Color") if role == "normal" else end(layer, channel)
    )
    # Back through our own groups and any reroutes.
    while socket and socket.is_linked:
        link = socket.links[0]
        node = link.from_node
        if node.type == "TEX_IMAGE" and link.from_socket.name == "Color":
            return node
        if not (node.type == "REROUTE" or is_ours(node)) or not (link.is_valid and node.inputs):
            break
        socket = node.inputs.get(channel) or node.inputs[0]
    return find(layer, role)


def textures(layer: Layer, role: str) -> list[Node]:
    return [node for node in dict.fromkeys((texture(layer, role), find(layer, role))) if node]


def all_images(layer: Layer) -> list[bpy.types.Image]:
    return [
        node.image
        for role in (*roles(layer), *evened(layer))
        for node in textures(layer, role)
        if node.image
    ]


def source(tree: Tree, role: str, *later: str) -> NodeSocket:
    """A map as it leaves its image, the blend, or the last of the later nodes that is there."""
    if node := next(filter(None, (find(tree.layer, each) for each in reversed(later))), None):
        return node.outputs[0]
    blend = find(tree.layer, "blend")
    return blend.outputs[LABELS[role]] if blend else tree.node(role).outputs["Color"]


def untouched(tree: Tree, role: str) -> NodeSocket | None:
    """A map before any adjustment, from whichever texture the layer shows."""
    node = texture(tree.layer, role)
    return node and (source(tree, role) if is_ours(node) else node.outputs["Color"])


def wire(tree: Tree) -> None:
    """Add what is missing."""
    layer = tree.layer
    if find(layer, "placement") is None:
        tree.node("placement", placing.placement(placing.Features(uv=True))).label = "Placement"
    tree.node("normal_map", shading.normal())
    if "frame" in tree.new and not layer.name:
        tree.node("frame").label = "Base"
    tree.link("coordinates", "UV", "mapping", "Vector")
    if tree.new & {"coordinates", "mapping", "placement"}:
        link_coordinates(tree)
    if tree.new.intersection(EXTRAS):
        match_reads(layer)
    for role in roles(layer):
        node = tree.node(role)
        if role in tree.new:
            node.label, node.hide = role.title() if role in EXTRAS else LABELS[role], True
        tree.link("placement", "Vector", role, "Vector")
        if find(layer, "blend"):
            tree.link(role, "Color", "blend", LABELS[role])
    for name in ("Right", "Up", "Normal"):
        tree.link("placement", name, "normal_map", name)
    for role in ("shader", "displacement"):
        tree.node(role)
    _feed(tree, source(tree, "normal"), tree.node("normal_map").inputs["Color"])
    for role in roles(layer):
        start = source(tree, role, *LATER.get(role, (f"{role} level",)))
        _feed(tree, start, end(layer, LABELS[role]), is_new=role in tree.new)
    if tree.new & {"shader", "displacement"}:
        for stage in stages(tree.material)[-1:]:
            for channel in CHANNELS:
                _feed(tree, stage.outputs[channel], inlet(tree.material, channel, -1))
    if "displacement" in tree.new:
        node = tree.node("displacement")
        node.space = "WORLD"  # Or the object's scale would multiply it.
        node.width = WIDTH
        mute_displacement(node, muted=not is_displaced(tree.material))
    unseen = tree.is_first or not tree.node("shader").outputs["BSDF"].is_linked
    if unseen or "displacement" in tree.new:
        _take_outputs(tree, surface=unseen)
    if "basecolor" in tree.new and not layer.name:
        tree.nodes.active = tree.node("basecolor")  # What Solid view shows as the texture.


def _feed(
    tree: Tree, start: NodeSocket, socket: NodeSocket | None, *, is_new: bool = False
) -> None:
    new = [find(tree.layer, role) for role in tree.new]
    if socket and not socket.is_linked and (is_new or start.node in new or socket.node in new):
        tree.links.new(start, socket)


def link_coordinates(tree: Tree) -> None:
    """The Mapping node moves whichever coordinates it is given, and the others go straight in."""
    mapping, coordinates = tree.node("mapping"), tree.node("coordinates")
    given = next((link.from_socket.name for link in mapping.inputs[0].links), "UV")
    for output, name in (("UV", "UV"), ("Object", "Position")):
        socket = tree.node("placement").inputs[name]
        if all(link.from_node in (mapping, coordinates) for link in socket.links):
            mapped = (given in ("Object", "Generated")) == (output == "Object")
            tree.links.new(mapping.outputs[0] if mapped else coordinates.outputs[output], socket)
    hide_unlinked(coordinates.outputs)


def hide_unlinked(sockets: list[NodeSocket], *kept: str) -> None:
    for socket in sockets:
        socket.hide = not (socket.is_linked or socket.name in kept)


def blend(tree: Tree, reads: int) -> None:
    """The blend is there only while the maps are read more than once."""
    if reads == 1:
        tree.unsplice("blend")
        return
    node = tree.regroup("blend", blending.blend(reads, _blended(tree.layer)))
    if "blend" in tree.new and not node.inputs["Weights"].is_linked:
        node.label = "Blend"
        for role in ALL_MAPS:
            if image := find(tree.layer, role):
                tree.move_links(image.outputs["Color"], node.outputs[LABELS[role]])
                tree.links.new(image.outputs["Color"], node.inputs[LABELS[role]])
    for name in BLEND_LINKS:
        tree.link("placement", name, "blend", name)


def match_reads(layer: Layer) -> None:
    """An image that the artist puts in a map's node is read by the blend too."""
    if (node := find(layer, "blend")) and node.node_tree:
        reads = 3 if "height 2" in node.node_tree.nodes else 2
        if (group := blending.blend(reads, _blended(layer))) != node.node_tree:
            Tree(layer).regroup("blend", group)


def _blended(layer: Layer) -> blending.Textures:
    nodes = {role: texture(layer, role) for role in (*MAPS, *roles(layer))}
    return {r: (n.image, n.interpolation) if n else (None, "Linear") for r, n in nodes.items()}


def _take_outputs(tree: Tree, *, surface: bool) -> None:
    """There is one, unless the artist had one for each engine."""
    node_tree = tree.material.node_tree
    outputs = {node_tree.get_output_node(engine) for engine in ("EEVEE", "CYCLES")}
    moved = (find(tree.layer, "hold") or tree.node("displacement")).outputs[0]
    for output in (each or tree.node("output") for each in outputs):
        if surface:
            tree.links.new(tree.node("shader").outputs["BSDF"], output.inputs["Surface"])
        if surface or not output.inputs["Displacement"].is_linked:
            tree.links.new(moved, output.inputs["Displacement"])


def mute_displacement(node: Node, *, muted: bool) -> None:
    """As a mere bump, the height would add to the relief that the normal map already gives."""
    node.mute, node.label = muted, "Muted until Displace" if muted else ""


def wire_displacement(tree: Tree, *, displaced: bool) -> None:
    node, placement = tree.node("displacement"), tree.node("placement")
    mute_displacement(node, muted=not displaced)
    if displaced:
        tree.splice("hold", shading.hold_seams(), node.outputs[0]).label = "Hold Seams"
        tree.links.new(placement.outputs["Normal"], node.inputs["Normal"])
    else:
        tree.unsplice("hold")
        for link in node.inputs["Normal"].links:
            if link.from_node == placement:
                tree.links.remove(link)
