"""Chooses a material's mapping, and measures the objects that wear it."""

import bpy

from matsmith.contract.adjustments import DEFAULT_TILE_SIZE

from . import adjusting, surface, wiring
from .tree import Tree


def current(material: bpy.types.Material) -> str:
    if wiring.is_boxed(material):
        return "box"
    return "uv" if adjusting.value(material, "placement", "Real Size", 1) else "plain"


def begin(tree: Tree) -> None:
    """Wire a material for the first time, in the way that suits its objects."""
    found = [surface.remember(obj) for obj in surface.wearers(tree.material)]
    boxed = any(each.lengths is None or each.unsuited for each in found)
    wiring.wire(tree, boxed=boxed)
    inputs = tree.node("placement").inputs
    metres = bpy.context.scene.unit_settings.scale_length
    inputs["Tile Size"].default_value = DEFAULT_TILE_SIZE / metres
    if found and not boxed:
        inputs["UV Lengths"].default_value = found[0].lengths
    dense = found and not boxed and all(each.displaceable for each in found)
    tree.material.displacement_method = "BOTH" if dense else "BUMP"
    wiring.follow_method(tree.material)


def choose(material: bpy.types.Material, mapping: str) -> None:
    tree, before = Tree(material), current(material)
    wiring.wire(tree, boxed=mapping == "box")
    if before == "plain" and mapping != "plain":
        tree.node("mapping").inputs["Scale"].default_value = (1, 1, 1)  # It held the repeats.
    if mapping != "box":
        tree.node("placement").inputs["Real Size"].default_value = mapping == "uv"
        measure_all(material)


def measure_all(material: bpy.types.Material) -> None:
    for obj in surface.wearers(material):
        surface.remember(obj)
