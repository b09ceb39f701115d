"""True displacement: subdivides the meshes that wear a material, within a budget of faces."""

from dataclasses import dataclass

import bpy
import numpy as np

from matsmith.contract.errors import InputError

from .. import versions
from . import faces, mapping, sets, surface, wiring
from .nodes import subdividing
from .nodes.graph import MARK, release
from .tree import Tree, find, layers_of

MAX_LEVEL = 3
LEVEL_WASTE = 1.15  # Finishing with Subdivide Mesh is much faster, and worth this many more faces.
INTERPOLATED = {"FLOAT", "FLOAT2", "FLOAT_VECTOR", "FLOAT_COLOR", "BYTE_COLOR"}
METHOD = "matsmith_method"


@dataclass(frozen=True)
class Outline:
    """What decides how many faces a mesh will have."""

    sides: np.ndarray
    """For each quad or triangle, its two lengths in the scene."""
    area: float

    def faces(self, length: float, level: int = 0) -> float:
        return float(
            np.ceil(self.sides / (length * 2**level)).clip(1).prod(axis=1).sum() * 4**level
        )

    def level(self, length: float) -> int:
        most = self.faces(length) * LEVEL_WASTE
        return max(n for n in range(MAX_LEVEL + 1) if self.faces(length, n) <= most)


def modifier_of(obj: bpy.types.Object) -> bpy.types.Modifier | None:
    groups = ((each, getattr(each, "node_group", None)) for each in obj.modifiers)
    marks = ((each, group.get(MARK, "")) for each, group in groups if group)
    return next((each for each, mark in marks if mark.startswith(subdividing.NAME)), None)


def turn_on(material: bpy.types.Material, budget: int) -> tuple[int, float]:
    """One edge length for all its meshes: a pixel of the finest draft, or what the budget allows.

    Returns how many faces they have in all, and that length.
    """
    if not (objects := _meshes(material)):
        raise InputError("Only a mesh can be displaced. Convert the object to one first.")
    for obj in objects:
        _remove(obj)
    bpy.context.view_layer.update()
    outlines = {obj: _outline(obj) for obj in objects}
    area = sum(outline.area for outline in outlines.values())
    layers = filter(sets.active, layers_of(material))
    pixel = min(each.tile_size / sets.record_of(sets.active(each).draft).width for each in layers)
    length = max(pixel, (area / budget) ** 0.5)
    longest = max(float(outline.sides.max(initial=0)) for outline in outlines.values())

    def expected() -> float:
        return sum(each.faces(length, each.level(length)) for each in outlines.values())

    # Triangles' grids lose cells where they narrow, so only Blender can tell the count exactly.
    allowed = float(budget)
    while True:
        while expected() > allowed and length < longest:
            length *= 1.02
        for obj, outline in outlines.items():
            is_fine = outline.sides.max(initial=0) <= length
            inputs = {"Edge Length": 0.0 if is_fine else length, "Level": outline.level(length)}
            _add(obj, inputs | {"Face Limit": max(int(4 * outline.area / length**2), 1)})
        bpy.context.view_layer.update()
        total = sum(map(count_faces, objects))
        if total <= budget or length >= longest:
            break
        allowed = expected() * budget / total * 0.98
    _switch(material, "DISPLACEMENT")  # The normal map already holds the fine relief.
    return total, length


def turn_off(material: bpy.types.Material) -> None:
    _switch(material, "BUMP")
    for obj in _meshes(material):
        if not any(map(wiring.is_displaced, surface.worn_by(obj))):
            _remove(obj)


def begin(material: bpy.types.Material) -> None:
    """A new material is displaced from the start if its meshes are dense enough as they are."""
    found = [surface.kinds_of(obj) for obj in surface.wearers(material)]
    is_dense = found and all(surface.Kinds.DENSE in each for each in found)
    material.displacement_method = "BOTH" if is_dense else "BUMP"
    follow_method(material)


def follow_method(material: bpy.types.Material) -> None:
    """The artist may set the method by hand, for meshes that they have subdivided themselves.

    It acts only when the method changes, so they can still mute or unmute the node.
    """
    node, method = find(material, "displacement"), material.displacement_method
    if node is None or node.get(METHOD) == method:
        return
    if method == "BUMP":
        turn_off(material)
        return
    for obj in _meshes(material):
        if not (modifier_of(obj) or versions.is_adaptive(obj)):
            _add(obj, {})  # It cuts nothing, and stores the normals so that relief counts once.
    _switch(material, method)


def follow_names(obj: bpy.types.Object) -> bool:
    """After an attribute or a UV map has been added or renamed. Returns whether one had."""
    if (modifier := modifier_of(obj)) is None or obj.library or obj.mode != "OBJECT":
        return False
    if (old := modifier.node_group) == (group := _group(obj)):
        return False
    modifier.node_group = group
    release(old)
    return True


def _meshes(material: bpy.types.Material) -> list[bpy.types.Object]:
    return [obj for obj in surface.wearers(material) if obj.type == "MESH" and not obj.library]


def _switch(material: bpy.types.Material, method: str) -> None:
    tree = Tree(material.matsmith)
    wiring.wire(tree)
    material.displacement_method = tree.node("displacement")[METHOD] = method
    wiring.wire_displacement(tree, displaced=method != "BUMP")
    mapping.follow(material)


def _add(obj: bpy.types.Object, inputs: dict[str, object]) -> None:
    with surface.evaluated_mesh(obj) as mesh:
        weighted = bool(mesh and mesh.has_custom_normals and not versions.NODES_READ_CUSTOM_NORMALS)
    if (modifier := modifier_of(obj)) is None:
        group = _group(obj)
        modifier = obj.modifiers.new("Matsmith Subdivide", "NODES")
        modifier.node_group, modifier.show_in_editmode = group, False
        scale = [abs(each) for each in obj.matrix_world.to_scale()]
        inputs = inputs | {"Scale": scale, "Weighted Normals": weighted}
    versions.set_modifier_inputs(modifier, inputs)


def _remove(obj: bpy.types.Object) -> None:
    if modifier := modifier_of(obj):
        group = modifier.node_group
        obj.modifiers.remove(modifier)
        release(group)


def _group(obj: bpy.types.Object) -> bpy.types.NodeTree:
    with surface.evaluated_mesh(obj) as evaluated:
        adds_more = any(m.type == "NODES" and m != modifier_of(obj) for m in obj.modifiers)
        meshes = [obj.data, evaluated] if evaluated and adds_more else [obj.data]
        found = {
            (each.name, each.data_type, each.domain)
            for mesh in meshes
            for each in mesh.attributes
            if each.domain in ("POINT", "CORNER") and each.data_type in INTERPOLATED
            if not (each.name.startswith(".") or each.name in subdividing.OWN)
        }
        uv_map = next((uv.name for m in meshes for uv in m.uv_layers if uv.active_render), "")
    return subdividing.subdivide(tuple(sorted(found)), uv_map)


def _later(obj: bpy.types.Object) -> int:
    """How many more times a render subdivides it than the viewport does."""
    return sum(
        max(each.render_levels - each.levels * each.show_viewport, 0)
        for each in obj.modifiers
        if each.type in ("SUBSURF", "MULTIRES") and each.show_render
    )


def count_faces(obj: bpy.types.Object) -> int:
    with surface.evaluated_mesh(obj) as mesh:
        return len(mesh.polygons) if mesh else 0


def _outline(obj: bpy.types.Object) -> Outline:
    """As it will be rendered."""
    with surface.evaluated_mesh(obj) as mesh:
        if mesh is None:
            return Outline(np.zeros((0, 2)), 0)
        points = faces.read(mesh.vertices, "co", 3) * obj.matrix_world.to_scale()
        vertices = faces.read(mesh.loops, "vertex_index", kind=np.int32)
        starts, totals = (
            faces.read(mesh.polygons, n, kind=np.int32) for n in ("loop_start", "loop_total")
        )
        triangles = points[faces.read(mesh.loop_triangles, "vertices", 3, np.int32)]
        owners = faces.read(mesh.loop_triangles, "polygon_index", kind=np.int32)
    quads = points[vertices[starts[totals == 4, None] + np.arange(4)]]
    around = np.linalg.norm(quads - np.roll(quads, 1, axis=1), axis=2)
    others = triangles[totals[owners] != 4]
    edges = np.sort(np.linalg.norm(others - np.roll(others, 1, axis=1), axis=2))
    sides = np.r_[np.maximum(around[:, :2], around[:, 2:]), edges[:, ::2]]
    area = np.linalg.norm(np.cross(*(triangles[:, 1:] - triangles[:, :1]).swapaxes(0, 1)), axis=1)
    later = _later(obj)
    return Outline(np.repeat(sides / 2**later, 4**later, axis=0), float(area.sum() / 2))
