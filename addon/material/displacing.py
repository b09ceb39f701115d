"""True displacement: subdivides the meshes that wear a material, within a budget of faces."""

import math

import bpy

from matsmith.contract.errors import InputError

from .. import versions
from . import surface, wiring
from .nodes.graph import MARK
from .nodes.subdividing import subdivide
from .tree import Tree

MAX_LEVEL = 11


def modifier_of(obj: bpy.types.Object) -> bpy.types.Modifier | None:
    groups = ((each, getattr(each, "node_group", None)) for each in obj.modifiers)
    return next((each for each, group in groups if group and group.get(MARK) == "Subdivide"), None)


def turn_on(material: bpy.types.Material, budget: int) -> int:
    """The objects share the budget, so that their faces come out about equally large.

    Returns how many faces they have in all.
    """
    objects = [obj for obj in surface.wearers(material) if obj.type == "MESH" and not obj.library]
    if not objects:
        raise InputError("Only a mesh can be displaced. Convert the object to one first.")
    for obj in objects:
        if modifier := modifier_of(obj):
            obj.modifiers.remove(modifier)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    sizes = {obj: _size(obj, depsgraph) for obj in objects}
    levels = dict.fromkeys(objects, 0)

    def faces(obj: bpy.types.Object, more: int = 0) -> int:
        count, corners, _ = sizes[obj]
        return corners * 4 ** (level - 1) if (level := levels[obj] + more) else count

    total, growing = sum(map(faces, objects)), [obj for obj in objects if faces(obj)]
    while growing:
        obj = max(growing, key=lambda each: sizes[each][2] / faces(each))
        if levels[obj] == MAX_LEVEL or total + faces(obj, 1) - faces(obj) > budget:
            growing.remove(obj)
        else:
            total += faces(obj, 1) - faces(obj)
            levels[obj] += 1
    for obj, level in levels.items():
        modifier = obj.modifiers.new("Matsmith Subdivide", "NODES")
        modifier.node_group = subdivide()
        uv_map = next((layer.name for layer in obj.data.uv_layers if layer.active_render), "")
        versions.set_modifier_inputs(modifier, {"Level": level, "UV Map": uv_map})
    wiring.wire_displacement(Tree(material), displaced=True)
    material.displacement_method = "DISPLACEMENT"  # The normal map already holds the fine relief.
    wiring.follow_method(material)
    return total


def turn_off(material: bpy.types.Material) -> None:
    wiring.wire_displacement(Tree(material), displaced=False)
    material.displacement_method = "BUMP"
    wiring.follow_method(material)
    for obj in surface.wearers(material):
        needed = any(s.material and wiring.is_displaced(s.material) for s in obj.material_slots)
        if (modifier := modifier_of(obj)) and not (needed or obj.library):
            obj.modifiers.remove(modifier)


def _size(obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph) -> tuple[int, int, float]:
    """Faces and corners as they will be rendered, and about how large the surface is."""
    mesh = obj.evaluated_get(depsgraph).data
    later = math.prod(
        4 ** max(each.render_levels - each.levels * each.show_viewport, 0)
        for each in obj.modifiers
        if each.type in ("SUBSURF", "MULTIRES") and each.show_render
    )
    x, y, z = obj.dimensions
    return len(mesh.polygons) * later, len(mesh.loops) * later, x * y + y * z + z * x
