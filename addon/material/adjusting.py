"""Puts the artist's adjustments, and the numbers fitted to a variant, into the nodes.

A node is in the tree only while its adjustment is in use, so that other exporters find plain maps.
"""

import math
import zlib

import bpy
import numpy as np

from matsmith.contract import limits
from matsmith.contract.adjustments import Adjustments, Level, Tint, levels
from matsmith.contract.record import Record

from .. import versions
from . import shown, wiring
from .nodes import shading
from .tree import Tree, find, is_ours

VARIATION_TILES = 1.7
FITTED_MIDLEVEL = "matsmith_midlevel"


def value(material: bpy.types.Material, role: str, socket: str, default: float = 0) -> float:
    node = find(material, role)
    return node.inputs[socket].default_value if node and socket in node.inputs else default


def adjustments_of(material: bpy.types.Material) -> Adjustments:
    """In metres and linear sRGB, whatever the scene's units and working colour space."""
    settings, metres = material.matsmith, bpy.context.scene.unit_settings.scale_length
    red, green, blue = (min(max(channel, 0.0), 1.0) for channel in settings.mean_colour)
    return Adjustments(
        (red, green, blue) if settings.use_colour else None,
        (settings.roughness_low, settings.roughness_high) if settings.use_roughness else None,
        settings.metal,
        min(max(settings.normal_strength, 0.0), limits.MAX_NORMAL_STRENGTH),
        min(max(settings.tile_size * metres, limits.MIN_LENGTH), limits.MAX_LENGTH),
        math.remainder(math.degrees(settings.rotation), 360),
        min(abs(settings.depth) * metres, limits.MAX_LENGTH),
    )


def apply_levels(tree: Tree, record: Record) -> None:
    numbers = levels(adjustments_of(tree.material), record.statistics)
    if numbers.basecolor == Tint():
        tree.unsplice("basecolor level")
    else:
        inputs = _splice_level(tree, "basecolor", shading.tint()).inputs
        to_srgb = versions.scene_to_srgb_primaries()
        scale = np.linalg.solve(to_srgb, numbers.basecolor.scale @ to_srgb)
        for name, row in zip(("Red", "Green", "Blue"), scale, strict=True):
            inputs[name].default_value = row
        inputs["Offset"].default_value = np.linalg.solve(to_srgb, numbers.basecolor.offset)
    for role, level in (("roughness", numbers.roughness), ("metallic", numbers.metallic)):
        if level == Level():
            tree.unsplice(f"{role} level")
        else:
            inputs = _splice_level(tree, role, shading.level()).inputs
            inputs["Scale"].default_value, inputs["Offset"].default_value = (
                level.scale,
                level.offset,
            )


def _splice_level(tree: Tree, role: str, group: bpy.types.NodeTree) -> bpy.types.Node:
    """After whichever texture the material shows."""
    name, texture = f"{role} level", wiring.texture(tree.material, role)
    if texture is None or is_ours(texture):
        return tree.splice(name, group, tree.last(role, f"{role} blend"), hide=True)
    if (level := find(tree.material, name)) and not level.outputs[0].is_linked:
        tree.unsplice(name)  # The artist's node has gone round it.
    return tree.splice(name, group, texture, hide=True)


def vary(tree: Tree, amount: float) -> None:
    if not amount:
        tree.unsplice("variation")
        return
    after = tree.last("basecolor", "basecolor blend", "basecolor level")
    inputs = tree.splice("variation", shading.variation(), after).inputs
    inputs["Amount"].default_value = amount
    inputs["Size"].default_value = tree.material.matsmith.tile_size * VARIATION_TILES


def fit(tree: Tree) -> None:
    """The numbers that belong to the maps on show."""
    settings, record = tree.material.matsmith, shown.maps_of(tree.material).record()
    settings.fitted_to = _inputs(tree.material)
    tree.node("placement").inputs["Aspect"].default_value = record.height / record.width
    node = tree.node("displacement")
    midlevel, last = node.inputs["Midlevel"], node.get(FITTED_MIDLEVEL)
    if last is None or math.isclose(midlevel.default_value, last, abs_tol=1e-6):
        midlevel.default_value = record.midlevel  # Unless the artist has set their own.
    node[FITTED_MIDLEVEL] = record.midlevel
    fit_depth(tree, record, overrule="displacement" in tree.new)
    apply_levels(tree, record)
    # A control that is off shows what the maps have, so that turning it on changes nothing yet.
    if not settings.use_colour:
        settings.mean_colour = record.statistics.colour
    if not settings.use_roughness:
        settings.roughness_low, settings.roughness_high = record.statistics.roughness


def refit(material: bpy.types.Material) -> None:
    """After the artist's own changes. Nodes that they have deleted stay deleted."""
    wiring.match_sides(material)
    wired = all(find(material, role) for role in ("placement", "displacement", "shader"))
    if wired and (is_stale(material) or shown.maps_of(material).edited):
        fit(Tree(material))


def is_stale(material: bpy.types.Material) -> bool:
    """Its images or the working colour space have changed since it was last fitted."""
    return bool(material.matsmith.fitted_to != _inputs(material))


def _inputs(material: bpy.types.Material) -> str:
    found = shown.maps_of(material).images.values()
    primaries = versions.scene_to_srgb_primaries().round(3) + 0.0
    facts = [
        (i.name, i.colorspace_settings.name, i.is_dirty, i.packed_file and i.packed_file.size)
        for i in found
    ]
    return f"{zlib.crc32(repr((facts, primaries.tolist())).encode()):08x}"


def has_own_depth(material: bpy.types.Material) -> bool:
    settings = material.matsmith
    return not math.isclose(settings.depth, settings.fitted_depth, rel_tol=1e-5, abs_tol=1e-9)


def fit_depth(tree: Tree, record: Record, *, overrule: bool = False) -> None:
    """The depth follows the maps and the tile size, until the artist sets their own."""
    settings = tree.material.matsmith
    follows = overrule or not has_own_depth(tree.material)
    settings.fitted_depth = record.depth * settings.tile_size
    if follows:
        tree.node("displacement").inputs["Scale"].default_value = settings.fitted_depth


def left_behind(material: bpy.types.Material) -> list[str]:
    """What this material has that no export can carry."""
    settings, mapping = material.matsmith, find(material, "mapping")
    own = (n for n in material.node_tree.nodes if not is_ours(n))
    moved = mapping and any(
        tuple(mapping.inputs[name].default_value) != (plain,) * 3
        for name, plain in (("Location", 0), ("Rotation", 0), ("Scale", 1))
    )
    features = {
        "the large-scale variation": settings.variation,
        "the offset for each object": settings.object_offset,
        "the box mapping": wiring.is_boxed(material),
        "the Mapping node's transform": moved,
        "your own nodes": any(link.is_linked for node in own for link in node.outputs),
    }
    return [name for name, present in features.items() if present]
