"""Adds and removes what lies over the base: layers, and wetness."""

import itertools
from dataclasses import replace
from typing import Any

import bpy
import numpy as np

from matsmith.contract.errors import InputError

from . import coverage, extras, images, sets, shown, sparing, surface, upgrading, variants, wiring
from .nodes import covering
from .target import is_linked
from .tree import BOXED, Layer, Tree, find, layers_of

MAX_LAYERS = 2  # Over the base. A GPU takes too few images for a third.


def refusal(material: bpy.types.Material) -> str | None:
    if len(material.matsmith.layers) >= MAX_LAYERS:
        return f"A material takes {MAX_LAYERS} layers over its base. Remove one first"
    return None


def add(material: bpy.types.Material, values: dict[str, object]) -> Layer:
    """An empty layer, for a variant. This moves the others in memory, so references go stale."""
    if reason := refusal(material):
        raise InputError(f"{reason}.")
    upgrading.upgrade(material)
    layers = material.matsmith.layers
    name = next(name for n in itertools.count(1) if (name := f"layer {n}") not in layers)
    layer = layers.add()
    layer.name = name
    for key, value in values.items():
        setattr(layer, key, value)
    tree = Tree(layer)
    mix = _insert(tree, "mix", covering.mix(layer.mask))
    mix.inputs["Seed"].default_value = 17 * int(name.split()[-1])
    wiring.wire(tree)
    base = Tree(material.matsmith).node("placement")
    for socket in ("Tile Size", "Rotation", "Offset", "UV Lengths"):
        tree.node("placement").inputs[socket].default_value = base.inputs[socket].default_value
    set_mask(layer)
    return layer


def add_from(origin: Layer, variant: Any, values: dict[str, object]) -> None:
    """The layer gets copies of the variant's maps, so that paint on one stays off the other."""
    values = values | {n: getattr(origin, n) for n in ("model", "model_alias")}
    if recipe := sets.record_of(variant.draft).recipe:
        values["prompt"] = recipe.prompt
    maps = shown.Shown(sets.images_of(variant.draft), variant.draft).read()
    thumbnail = {
        role: images.file_of(i) for role, i in sets.images_of(variant.draft, ("thumbnail",)).items()
    }
    location, title, layer = variant.location, variant.title, add(origin.id_data, values)
    maps = replace(maps, files={**maps.files, **thumbnail})
    variants.pick(layer, variants.add(layer, maps, location, title))


def remove(layer: Layer) -> None:
    """Like Discard, this removes its variants from the file."""
    tree, layers = Tree(layer), layer.id_data.matsmith.layers
    old = [image for variant in layer.variants for image in sets.all_images(variant)]
    tree.unsplice("mix")
    for role in (*BOXED, "frame"):
        tree.remove(role)
    layers.remove(layers.find(layer.name))
    tree.material.matsmith.active_layer = ""
    images.free(old)
    for other in filter(sets.active, layers_of(tree.material)[1:]):
        moved = Tree(other)
        variants.pick(other, sets.active(other))
        for role in (role for role in BOXED if find(other, role)):
            moved.arrange(role)
    extras.link_emission(tree.material)
    sparing.fit(tree.material)
    coverage.fit(tree.material)


def set_mask(layer: Layer) -> None:
    tree = Tree(layer)
    if (mix := find(layer, "mix")) is None:
        return
    mix.label = f"Mix by {layer.mask.title()}"
    tree.node("frame").label = layer.name.title()
    if layer.mask != "paint":
        tree.remove("paint")
    elif find(layer, "paint") is None:
        name = _paint_attribute(layer)
        tree.node("paint").layer_name = name
        tree.link("paint", "Color", "mix", "Paint")
    wiring.hide_unlinked(mix.inputs)
    coverage.fit(tree.material)


def set_wetness(material: bpy.types.Material, amount: float) -> None:
    tree = Tree(material.matsmith)
    if not amount:
        tree.unsplice("wetness")
        return
    node = find(material, "wetness") or _insert(tree, "wetness", covering.wetness())
    node.inputs["Wetness"].default_value, node.label = amount, "Wetness"
    tree.link("placement", "Normal", "wetness", "Surface")
    wiring.hide_unlinked(node.inputs, "Wetness")
    coverage.fit(material)


def _insert(tree: Tree, role: str, group: bpy.types.NodeTree) -> bpy.types.Node:
    """It takes over whatever fed the next stage, the artist's nodes too."""
    node = tree.node(role, group)
    after = wiring.stages(tree.material).index(node) + 1
    for channel in covering.CHANNELS:
        if socket := wiring.inlet(tree.material, channel, after):
            if socket.is_linked:
                tree.links.new(socket.links[0].from_socket, node.inputs[channel])
            else:
                node.inputs[channel].default_value = socket.default_value
            tree.links.new(node.outputs[channel], socket)
    return node


def _paint_attribute(layer: Layer) -> str:
    """The colours that the artist has painted already, or else a new black set on each mesh."""
    material = layer.id_data
    taken = {node.layer_name for each in layers_of(material) if (node := find(each, "paint"))}
    meshes = [
        o.data for o in surface.wearers(material) if o.type == "MESH" and not is_linked(o.data)
    ]
    painted = (mesh.color_attributes.active_color_name for mesh in meshes)
    name = next((each for each in painted if each and each not in taken), f"Matsmith {layer.name}")
    for mesh in meshes:
        if name not in mesh.color_attributes and not mesh.is_editmode:
            colours = mesh.color_attributes.new(name, "FLOAT_COLOR", "POINT")
            colours.data.foreach_set(
                "color", np.tile(np.eye(4, dtype=np.float32)[3], len(colours.data))
            )
            mesh.color_attributes.active_color_name = name
    return name
