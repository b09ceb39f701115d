"""Keeps a material within the images that every GPU can take, by using some maps' means."""

import bpy

from . import adjusting, sets, wiring
from .tree import Layer, Tree, find, is_ours, layers_of

MAX_IMAGES = 14
# By layer and map, the least missed first.
ORDER = [(n, role) for layers in ((2, 1), (0,)) for role in wiring.EVEN for n in layers]


def fit(material: bpy.types.Material) -> None:
    layers = layers_of(material)
    spare = MAX_IMAGES - sum(map(_images, layers))
    for number, role in ORDER:
        if number >= len(layers) or not sets.active(layer := layers[number]):
            continue
        is_even = role in wiring.evened(layer)
        wanted = spare < 0 and (is_even or _is_plain(layer, role))
        if role == "roughness" and (layer.use_face_colour or layer.use_joint_colour):
            wanted = False  # It helps to tell the joints.
        spare += wanted
        if wanted != is_even:
            (_even_out if wanted else _restore)(Tree(layer), role)
            adjusting.fit(Tree(layer))


def _images(layer: Layer) -> int:
    """Occlusion is drawn only where it darkens the colour."""
    drawn = [role for role in wiring.roles(layer) if role != "occlusion"]
    return len(drawn) + len(wiring.evened(layer)) + bool(find(layer, "darkening"))


def _is_plain(layer: Layer, role: str) -> bool:
    """Nothing of the artist's would be lost with its node."""
    node, end = find(layer, role), wiring.end(layer, wiring.LABELS[role])
    if not (node and end and node.image in sets.held(layer, role)):
        return False
    ends = [link.to_node for link in node.outputs["Color"].links]
    return all(map(is_ours, [*ends, *(link.from_node for link in end.links)]))


def _even_out(tree: Tree, role: str) -> None:
    tree.unsplice(f"{role} level")
    end = wiring.end(tree.layer, wiring.LABELS[role])
    for link in end.links if end else ():
        tree.links.remove(link)
    tree.remove(role)
    tree.node("frame")[wiring.EVEN[role]] = True


def _restore(tree: Tree, role: str) -> None:
    del tree.node("frame")[wiring.EVEN[role]]
    tree.node(role).image = getattr(sets.chosen(sets.active(tree.layer)), role)
    wiring.wire(tree)
