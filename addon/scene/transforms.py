"""Leaves objects with transforms that every format can hold, and every engine shades alike.

glTF has no shear, and renderers differ on a normal map under an uneven or a mirroring scale.
"""

import bpy
import numpy as np
from mathutils import Matrix

from .meshes import is_skin

Residuals = dict[bpy.types.Object, Matrix]
"""The part of each object's transform that moves into its mesh."""


def residuals(meshes: list[bpy.types.Object]) -> Residuals:
    """For these, and for the empties. An object that moves by itself keeps its scale."""
    empties = [obj for obj in bpy.context.scene.objects if obj.type == "EMPTY"]
    found = {obj: _residual(obj) for obj in (*meshes, *empties) if _is_still(obj)}
    return {obj: residual for obj, residual in found.items() if residual}


def remove(found: Residuals) -> None:
    """From the objects, once their meshes have them. Nothing moves, at any frame."""
    for obj in bpy.context.scene.objects:
        inverse = obj.matrix_parent_inverse.copy() if obj.parent else Matrix()
        if obj.parent in found and obj.parent_type == "OBJECT":
            obj.matrix_parent_inverse = inverse = found[obj.parent] @ inverse
        if obj in found:
            local = inverse @ obj.matrix_basis @ found[obj].inverted()
            obj.matrix_parent_inverse = local if obj.parent else Matrix()
            obj.matrix_basis = Matrix() if obj.parent else local


def to_metres() -> list[bpy.types.Object]:
    """Each exporter treats the scene's unit scale in its own way. Returns the root, if any."""
    scene = bpy.context.scene
    metres, scene.unit_settings.scale_length = scene.unit_settings.scale_length, 1
    scene.unit_settings.system = "METRIC"
    if metres == 1:
        return []
    root = bpy.data.objects.new(scene.name, None)
    for obj in [obj for obj in scene.objects if not obj.parent]:
        obj.parent = root
    root.scale = (metres,) * 3
    scene.collection.objects.link(root)
    return [root]


def _is_still(obj: bpy.types.Object) -> bool:
    moves = (data := obj.animation_data) and (data.action or data.nla_tracks or data.drivers)
    is_skinned = obj.parent_type == "ARMATURE" or any(map(is_skin, obj.modifiers))
    return not (moves or is_skinned or obj.constraints)


def _residual(obj: bpy.types.Object) -> Matrix | None:
    linear = np.array(obj.matrix_world.to_3x3())
    sizes, volume = np.linalg.svd(linear, compute_uv=False), np.linalg.det(linear)
    if sizes[2] < 1e-7 * sizes[0] or (volume > 0 and sizes[0] < 1.001 * sizes[2]) or not volume:
        return None
    signs = np.sign(obj.scale)
    signs[0] *= np.sign(volume) * signs.prod()  # A parent may mirror it too.
    left, _, right = np.linalg.svd(linear * signs)
    return Matrix(((left @ right).T @ linear).tolist()).to_4x4()
