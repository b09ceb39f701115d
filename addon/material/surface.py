"""Finds the objects that wear a material, and leaves on them what its nodes need to know.

Nothing here depends on an object's transform, so moving or scaling one costs nothing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntFlag, auto
from typing import Any

import bpy
import numpy as np

from . import faces
from .faces import Faces
from .nodes import spaces
from .target import SURFACE_TYPES, is_linked
from .tree import find

KINDS = "matsmith_kinds"
# Fewer faces than this cannot show a tile's relief, and displacing them only bends the object.
DENSE_FACES = 10_000
POSING = {"ARMATURE", "CLOTH", "HOOK", "MESH_CACHE", "MESH_DEFORM", "SOFT_BODY", "SURFACE_DEFORM"}


class Kinds(IntFlag):
    """Of face, on one object or on all that wear a material."""

    FLAT_BARE = auto()
    FLAT_UNSUITED = auto()
    FLAT_SUITED = auto()
    CURVED_BARE = auto()
    CURVED_UNSUITED = auto()
    CURVED_SUITED = auto()
    PER_FACE = auto()
    POSED = auto()
    DENSE = auto()
    """And smooth, so that it can be displaced as it is."""
    BARE = FLAT_BARE | CURVED_BARE
    UNSUITED = FLAT_UNSUITED | CURVED_UNSUITED
    SUITED = FLAT_SUITED | CURVED_SUITED
    CURVED = CURVED_BARE | CURVED_UNSUITED | CURVED_SUITED


def worn_by(obj: bpy.types.Object) -> set[bpy.types.Material]:
    """In its slots, or set by its geometry nodes."""
    if obj.type not in SURFACE_TYPES:
        return set()
    found = {slot.material for slot in obj.material_slots}
    for modifier in obj.modifiers:
        if modifier.type == "NODES" and modifier.node_group:
            found.update(_set_by(modifier.node_group))
            evaluated = obj.evaluated_get(bpy.context.view_layer.depsgraph)
            found.update(s.material.original for s in evaluated.material_slots if s.material)
    return found - {None}


def _set_by(group: bpy.types.NodeTree) -> Iterator[bpy.types.Material]:
    """An evaluated object does not list the materials of its instances."""
    for node in group.nodes:
        if node.type == "SET_MATERIAL":
            yield node.inputs["Material"].default_value
        elif node.type == "GROUP" and node.node_tree:
            yield from _set_by(node.node_tree)


def wearers(material: bpy.types.Material) -> list[bpy.types.Object]:
    return [obj for obj in bpy.data.objects if material in worn_by(obj)]


def kinds_of(obj: bpy.types.Object) -> Kinds:
    """One that cannot be measured, as it is linked or being edited, may have any."""
    return Kinds(obj.get(KINDS, Kinds.CURVED))


@contextmanager
def evaluated_mesh(obj: bpy.types.Object) -> Iterator[bpy.types.Mesh | None]:
    evaluated = obj.evaluated_get(bpy.context.view_layer.depsgraph)
    try:
        mesh = evaluated.data if obj.type == "MESH" else evaluated.to_mesh()
        yield mesh if mesh and len(mesh.polygons) else None
    finally:
        evaluated.to_mesh_clear()


def slots_of(obj: bpy.types.Object, mesh: bpy.types.Mesh) -> list[bpy.types.Material | None]:
    """The material of each index that an evaluated mesh's faces have."""
    found = [material and material.original for material in mesh.materials]
    for number, slot in enumerate(obj.material_slots):
        if slot.link == "OBJECT":
            found[number : number + 1] = [slot.material]
    return found


def remember(objects: list[bpy.types.Object]) -> None:
    """Only what has changed is written, as each write has Blender evaluate the object again."""
    known: dict[object, dict[str, Any]] = {}
    for obj in objects:
        if obj.library or obj.mode == "EDIT" or (obj.type == "MESH" and obj.data.is_editmode):
            continue
        key = obj if obj.modifiers else (obj.data, *(slot.material for slot in obj.material_slots))
        if key not in known:
            known[key] = _measure(obj)
        for name, value in known[key].items():
            if name not in obj or not np.allclose(obj[name], value, rtol=1e-5, atol=1e-7):
                obj[name] = value
                obj.update_tag(refresh={"OBJECT"})


def _measure(obj: bpy.types.Object) -> dict[str, Any]:
    own = obj.data if obj.type == "MESH" and len(obj.data.polygons) else None
    posed = bool(own and (own.shape_keys or any(each.type in POSING for each in obj.modifiers)))
    with evaluated_mesh(obj) as evaluated:
        # A pose must not change the tiles' size.
        if (mesh := own if posed else evaluated) is None:  # It may have instances, of any shape.
            return {KINDS: int(Kinds.CURVED_BARE), spaces.UV_USE: (1.0, 0.0, 0.0)}
        found, bounds = faces.measure(mesh), _bounds(mesh)
        dense = len(mesh.polygons) >= DENSE_FACES and mesh.normals_domain == "POINT"
        worn = slots_of(obj, mesh)
    ours = np.isin(
        found.slots, [n for n, each in enumerate(worn) if each and find(each, "placement")]
    )
    ours |= ~ours.any()
    typical, unlike = found.typical(ours), found.unlike(ours)
    table, kinds = typical[None], Kinds.DENSE if dense else Kinds(0)
    if own and not is_linked(own):
        if posed or spaces.UNPOSED_NORMAL in own.attributes:
            _store_unposed(own)
            kinds |= Kinds.POSED
        if (unlike.any() or spaces.UV_USE in own.attributes) and _store_faces(own):
            table, kinds = found.table()[ours], kinds | Kinds.PER_FACE
    if Kinds.PER_FACE not in kinds and typical[2] and _is_much(found, unlike, ours):
        typical[[0, 1, 3, 4]] = 0  # Modifiers made UVs that no one size serves.
    for number in np.unique((1 - table[:, 2]) * 3 + table[:, 3] + table[:, 4]):
        kinds |= Kinds(1 << int(number))
    curved = ours & ~found.panels
    squares = (found.steps[curved] ** 2 * found.areas[curved, None, None]).sum(axis=0)
    shares = squares / squares.sum(axis=1, keepdims=True).clip(1e-30)
    return bounds | {
        KINDS: int(kinds),
        spaces.UV_LENGTHS: typical[:3].tolist(),
        spaces.UV_USE: [float(found.panels.any()), *typical[3:].tolist()],
        spaces.U_SHARES: shares[0].tolist(),
        spaces.V_SHARES: shares[1].tolist(),
    }


def _is_much(found: Faces, part: np.ndarray, whole: np.ndarray) -> bool:
    """Of any one slot."""
    part, whole = (np.bincount(found.slots, found.areas * each) for each in (part, whole))
    return bool((part > faces.MINOR * whole).any())


def _bounds(mesh: bpy.types.Mesh) -> dict[str, Any]:
    points = faces.read(mesh.attributes["position"].data, "vector", 3)
    low, high = points.min(axis=0), points.max(axis=0)
    return {spaces.CENTRE: ((high + low) / 2).tolist(), spaces.REACH: ((high - low) / 2).tolist()}


def _store_faces(mesh: bpy.types.Mesh) -> bool:
    """Returns whether the faces differ. Joining and modifiers keep what is stored."""
    found = faces.measure(mesh)
    if not found.unlike(np.ones_like(found.panels)).any():
        for name in (spaces.UV_LENGTHS, spaces.UV_USE):
            if name in mesh.attributes:
                mesh.attributes.remove(mesh.attributes[name])
        return False
    table = found.table()
    _store(mesh, spaces.UV_LENGTHS, "FACE", table[:, :3])
    _store(mesh, spaces.UV_USE, "FACE", np.c_[np.ones(len(table)), table[:, 3:]])
    return True


def _store_unposed(mesh: bpy.types.Mesh) -> None:
    _store(mesh, spaces.UNPOSED_POSITION, "POINT", faces.read(mesh.vertices, "co", 3))
    _store(mesh, spaces.UNPOSED_NORMAL, "CORNER", faces.read(mesh.corner_normals, "vector", 3))


def _store(mesh: bpy.types.Mesh, name: str, domain: str, values: np.ndarray) -> None:
    attribute = mesh.attributes.get(name) or mesh.attributes.new(name, "FLOAT_VECTOR", domain)
    if not np.allclose(faces.read(attribute.data, "vector", 3), values, rtol=1e-5, atol=1e-6):
        attribute.data.foreach_set("vector", values.astype(np.float32).ravel())
        mesh.update_tag()
