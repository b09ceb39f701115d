"""Puts the artist's adjustments, and the numbers fitted to a variant, into the nodes.

A node is in the tree only while its adjustment is in use, so that other exporters find plain maps.
"""

import math

import bpy
import numpy as np
from mathutils import Color

from matsmith.contract import limits
from matsmith.contract.adjustments import Adjustments, Level, Tint, levels
from matsmith.contract.record import Record

from .. import versions
from . import wiring
from .nodes import shading
from .tree import Tree, find

VARIATION_TILES = 1.7


def value(material: bpy.types.Material, role: str, socket: str, default: float = 0) -> float:
    node = find(material, role)
    return node.inputs[socket].default_value if node and socket in node.inputs else default


def adjustments_of(material: bpy.types.Material) -> Adjustments:
    """In metres and linear sRGB, whatever the scene's units and working colour space."""
    settings, metres = material.matsmith, bpy.context.scene.unit_settings.scale_length
    colour = Color(settings.colour).from_scene_linear_to_rec709_linear()
    red, green, blue = (min(max(channel, 0.0), 1.0) for channel in colour)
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
        after = tree.last("basecolor", "basecolor blend")
        inputs = tree.splice("basecolor level", shading.tint(), after, hide=True).inputs
        to_srgb = versions.scene_to_srgb_primaries()
        scale = np.linalg.solve(to_srgb, numbers.basecolor.scale @ to_srgb)
        for name, row in zip(("Red", "Green", "Blue"), scale, strict=True):
            inputs[name].default_value = row
        inputs["Offset"].default_value = np.linalg.solve(to_srgb, numbers.basecolor.offset)
    for role, level in (("roughness", numbers.roughness), ("metallic", numbers.metallic)):
        if level == Level():
            tree.unsplice(f"{role} level")
        else:
            after = tree.last(role, f"{role} blend")
            inputs = tree.splice(f"{role} level", shading.level(), after, hide=True).inputs
            inputs["Scale"].default_value, inputs["Offset"].default_value = (
                level.scale,
                level.offset,
            )


def vary(tree: Tree, amount: float) -> None:
    if not amount:
        tree.unsplice("variation")
        return
    after = tree.last("basecolor", "basecolor blend", "basecolor level")
    inputs = tree.splice("variation", shading.variation(), after).inputs
    inputs["Amount"].default_value = amount
    inputs["Size"].default_value = tree.material.matsmith.tile_size * VARIATION_TILES


def fit(tree: Tree, record: Record) -> None:
    """The numbers that belong to a set of maps."""
    settings = tree.material.matsmith
    tree.node("placement").inputs["Aspect"].default_value = record.height / record.width
    tree.node("displacement").inputs["Midlevel"].default_value = record.midlevel
    fit_depth(tree, record, overrule="displacement" in tree.new)
    apply_levels(tree, record)
    # A control that is off shows what the maps have, so that turning it on changes nothing yet.
    if not settings.use_colour:
        settings.colour = Color(record.statistics.colour).from_rec709_linear_to_scene_linear()
    if not settings.use_roughness:
        settings.roughness_low, settings.roughness_high = record.statistics.roughness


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
    own = (n for n in material.node_tree.nodes if not n.name.startswith("Matsmith "))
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
