"""Chooses a material's mapping, and keeps the objects that wear it measured."""

import bpy

from matsmith.contract.adjustments import DEFAULT_TILE_SIZE

from . import adjusting, moments, surface, wiring
from .tree import Tree

SETTLE_SECONDS = 0.3

_changed: set[int] = set()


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


def measure_changed() -> float | None:
    """Measures the objects that have taken one of our materials, or changed their scale."""
    if moments.obstacle():
        return SETTLE_SECONDS
    objects = [obj for obj in bpy.data.objects if obj.session_uid in _changed]
    _changed.clear()
    for obj in objects:
        if obj.mode != "EDIT" and surface.is_stale(obj):
            surface.remember(obj)
    return None


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def _notice(_: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    for update in depsgraph.updates:
        block = update.id.original
        if isinstance(block, bpy.types.Object) and surface.is_stale(block):
            _changed.add(block.session_uid)
        elif isinstance(block, bpy.types.Material) and not block.library:
            wiring.follow_method(block)
    if not _changed:
        return
    if bpy.app.background:  # No timer will fire, and no tool is running.
        measure_changed()
    elif not bpy.app.timers.is_registered(measure_changed):
        bpy.app.timers.register(measure_changed, first_interval=SETTLE_SECONDS)


def register() -> None:
    bpy.app.handlers.depsgraph_update_post.append(_notice)


def unregister() -> None:
    bpy.app.handlers.depsgraph_update_post.remove(_notice)
    if bpy.app.timers.is_registered(measure_changed):
        bpy.app.timers.unregister(measure_changed)
