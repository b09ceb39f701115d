"""Puts the artist's adjustments, and the numbers fitted to a variant, into the nodes.

A node is in the tree only while its adjustment is in use, so that other exporters find plain maps.
"""

import math
import zlib
from collections.abc import Callable

import bpy
import numpy as np
from mathutils import Color

from matsmith.contract import limits
from matsmith.contract.adjustments import MAX_EMISSION, Adjustments, Level, Levels, Tint, levels
from matsmith.contract.record import Colour, Record

from .. import versions
from . import coverage, extras, mapping, parts, samples, shown, upgrading, wiring
from .nodes import shading
from .tree import Layer, Tree, find, is_ours, value

VARIATION_TILES = 1.7
FITTED_MIDLEVEL, FITTED_COLOUR = "matsmith_midlevel", "matsmith_colour"


def adjustments_of(layer: Layer) -> Adjustments:
    """In metres and linear sRGB, whatever the scene's units and working colour space."""
    settings, metres = layer, bpy.context.scene.unit_settings.scale_length

    def colour(name: str) -> Colour | None:
        red, green, blue = (min(max(each, 0.0), 1.0) for each in getattr(layer, f"mean_{name}"))
        return (red, green, blue) if getattr(layer, f"use_{name}") else None

    return Adjustments(
        colour("colour"),
        (settings.roughness_low, settings.roughness_high) if settings.use_roughness else None,
        settings.metal,
        min(max(settings.normal_strength, 0.0), limits.MAX_NORMAL_STRENGTH),
        min(max(settings.tile_size * metres, limits.MIN_LENGTH), limits.MAX_LENGTH),
        math.remainder(math.degrees(settings.rotation), 360),
        min(
            abs(settings.fitted_depth if settings.name else settings.depth) * metres,
            limits.MAX_LENGTH,
        ),
        colour("face_colour"),
        colour("joint_colour"),
        settings.joint_spread,
        min(max(value(layer, "shader", "Emission Strength"), 0.0), MAX_EMISSION),
    )


def apply_levels(tree: Tree, record: Record) -> None:
    layer, adjustments = tree.layer, adjustments_of(tree.layer)
    found = parts.parts_of(layer) if adjustments.by_part else None
    numbers = levels(adjustments, record.statistics, found)
    if not layer.name:
        shade = adjustments.face_colour or adjustments.colour or record.statistics.colour
        _colour_viewport(tree.material, shade)
    for role, level in (("roughness", numbers.roughness), ("metallic", numbers.metallic)):
        if role not in wiring.roles(layer):
            if socket := wiring.end(layer, wiring.LABELS[role]):
                socket.default_value = samples.grey(layer, role).mean() * level.scale + level.offset
        elif level == Level():
            tree.unsplice(f"{role} level")
        else:
            inputs = _splice_level(tree, role, shading.level).inputs
            inputs["Scale"].default_value, inputs["Offset"].default_value = (
                level.scale,
                level.offset,
            )
    _tint(tree, numbers)  # Last, as it reads the roughness from before its level.
    extras.darken(tree, layer.occlusion_strength)


def _tint(tree: Tree, numbers: Levels) -> None:
    node, is_plain = find(tree.layer, "basecolor level"), numbers.basecolor == Tint()
    if (is_plain and not numbers.parts) or (
        node and ("Bias" in node.inputs) != bool(numbers.parts)
    ):
        tree.unsplice("basecolor level")
    if is_plain and not numbers.parts:
        return
    group = shading.tint_by_part if numbers.parts else shading.tint
    node, to_srgb = _splice_level(tree, "basecolor", group), versions.scene_to_srgb_primaries()
    inputs = node.inputs
    tints = {"": numbers.basecolor} | ({"Joint ": numbers.joints} if numbers.parts else {})
    for prefix, tint in tints.items():
        scale = np.linalg.solve(to_srgb, tint.scale @ to_srgb)
        for name, row in zip(("Red", "Green", "Blue"), scale, strict=True):
            inputs[prefix + name].default_value = row
        inputs[f"{prefix}Offset"].default_value = np.linalg.solve(to_srgb, tint.offset)
    if not numbers.parts:
        return
    height, *colour, roughness, tilt = numbers.parts.weights
    inputs["By Color"].default_value = colour @ to_srgb
    inputs["By Relief"].default_value = height, roughness, tilt
    inputs["Bias"].default_value = numbers.parts.bias
    inputs["By Hue"].default_value = numbers.parts.veto @ to_srgb
    inputs["Total"].default_value = to_srgb.sum(axis=0)
    inputs["Bottom"].default_value = (*numbers.parts.bottom, 0)
    for role in ("height", "roughness", "normal"):
        socket, start = inputs[wiring.LABELS[role]], wiring.untouched(tree, role)
        if start and [link.from_socket for link in socket.links] != [start]:
            tree.links.new(start, socket)
    wiring.hide_unlinked(inputs)


def _splice_level(tree: Tree, role: str, group: Callable[[], bpy.types.NodeTree]) -> bpy.types.Node:
    """After whichever texture the layer shows."""
    name, texture = f"{role} level", wiring.texture(tree.layer, role)
    if texture is None or is_ours(texture):
        return tree.splice(name, group(), wiring.source(tree, role), hide=True)
    if (level := find(tree.layer, name)) and not level.outputs[0].is_linked:
        tree.unsplice(name)  # The artist's node has gone round it.
    return tree.splice(name, group(), texture.outputs["Color"], hide=True)


def _colour_viewport(material: bpy.types.Material, colour: Colour) -> None:
    """So that Solid view shows the material, until the artist chooses a color for that."""
    node, wanted = find(material, "shader"), Color(colour).from_rec709_linear_to_scene_linear()
    if node and np.allclose(
        node.get(FITTED_COLOUR, material.diffuse_color[:3]), material.diffuse_color[:3], atol=1e-5
    ):
        material.diffuse_color[:3] = node[FITTED_COLOUR] = tuple(wanted)


def vary(tree: Tree, amount: float) -> None:
    if not amount:
        tree.unsplice("variation")
        return
    after = wiring.source(tree, "basecolor", "basecolor level", "darkening")
    inputs = tree.splice("variation", shading.variation(), after, hide=True).inputs
    inputs["Amount"].default_value = amount
    inputs["Size"].default_value = tree.layer.tile_size * VARIATION_TILES


def fit(tree: Tree) -> None:
    """The numbers that belong to the maps on show."""
    settings, record = tree.layer, shown.maps_of(tree.layer).record()
    settings.fitted_to = _inputs(tree.layer)
    tree.node("placement").inputs["Aspect"].default_value = record.height / record.width
    if not settings.name:
        _fit_midlevel(tree, record)
    fit_depth(tree, record, overrule="displacement" in tree.new)
    apply_levels(tree, record)
    # A control that is off shows what the maps have, so that turning it on changes nothing yet.
    if not settings.use_colour:
        settings.mean_colour = record.statistics.colour
    if not settings.use_roughness:
        settings.roughness_low, settings.roughness_high = record.statistics.roughness
    if not upgrading.is_old(tree.material):
        mapping.follow(tree.material)
        coverage.fit(tree.material)


def _fit_midlevel(tree: Tree, record: Record) -> None:
    node = tree.node("displacement")
    midlevel, last = node.inputs["Midlevel"], node.get(FITTED_MIDLEVEL)
    if last is None or math.isclose(midlevel.default_value, last, abs_tol=1e-6):
        midlevel.default_value = record.midlevel  # Unless the artist has set their own.
    node[FITTED_MIDLEVEL] = record.midlevel


def refit(layer: Layer) -> None:
    """After the artist's own changes. Nodes that they have deleted stay deleted."""
    wired = all(find(layer, role) for role in ("placement", "displacement", "shader"))
    if wired and (is_stale(layer) or shown.maps_of(layer).edited):
        fit(Tree(layer))


def is_stale(layer: Layer) -> bool:
    """Its images or the working colour space have changed since it was last fitted."""
    return bool(layer.fitted_to != _inputs(layer))


def _inputs(layer: Layer) -> str:
    found = shown.maps_of(layer).images.values()
    primaries = versions.scene_to_srgb_primaries().round(3) + 0.0
    facts = [
        (i.name, i.colorspace_settings.name, i.is_dirty, i.packed_file and i.packed_file.size)
        for i in found
    ]
    return f"{zlib.crc32(repr((facts, primaries.tolist())).encode()):08x}"


def has_own_depth(layer: Layer) -> bool:
    settings = layer
    return not math.isclose(settings.depth, settings.fitted_depth, rel_tol=1e-5, abs_tol=1e-9)


def fit_depth(tree: Tree, record: Record, *, overrule: bool = False) -> None:
    """The depth follows the maps and the tile size, until the artist sets their own."""
    settings = tree.layer
    follows = overrule or not has_own_depth(tree.material.matsmith)
    settings.fitted_depth = record.depth * settings.tile_size
    if follows and not settings.name:  # The others' heights are scaled to the base's.
        tree.node("displacement").inputs["Scale"].default_value = settings.fitted_depth


def left_behind(layer: Layer) -> list[str]:
    """What the material has that an export of this layer cannot carry."""
    material, node = layer.id_data, find(layer, "mapping")
    base = material.matsmith
    moved = node and any(
        tuple(node.inputs[name].default_value) != (plain,) * 3
        for name, plain in (("Location", 0), ("Rotation", 0), ("Scale", 1))
    )
    features = {
        "the layers' mix": base.layers,
        "the wetness": base.wetness,
        "Hide Repeat": base.hide_repeat,
        "the large-scale variation": layer.variation,
        "the offset": any(base.offset),
        "the offset for each object": layer.object_offset,
        "the box mapping": mapping.is_projected(material),
        "the Mapping node's transform": moved,
        "your own nodes": _has_own_nodes(material),
    }
    return [name for name, present in features.items() if present]


def _has_own_nodes(material: bpy.types.Material) -> bool:
    """That count. Those that ours have taken over from lead nowhere."""
    return any(
        not is_ours(link.from_node)
        and (is_ours(link.to_node) or link.to_node.type == "OUTPUT_MATERIAL")
        for link in material.node_tree.links
    )
