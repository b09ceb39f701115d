"""Changes to a mesh that keep its shading and its shape keys."""

from collections.abc import Iterator
from contextlib import contextmanager

import bmesh
import bpy
import numpy as np
from mathutils import Matrix

from .. import versions
from ..material.faces import read

OURS = "matsmith"  # The start of our attributes' names, in either case.
NORMALS = "matsmith_kept_normal"


def is_skin(modifier: bpy.types.Modifier) -> bool:
    return bool(modifier.type == "ARMATURE" and modifier.object)


def key_name(number: int) -> str:
    return f"matsmith_key_{number}"


def store(mesh: bpy.types.Mesh, name: str, domain: str, values: np.ndarray) -> None:
    """A name that is taken is overwritten."""
    kind = {2: "FLOAT2", 3: "FLOAT_VECTOR"}[values.shape[1]]
    attribute = mesh.attributes.get(name) or mesh.attributes.new(name, kind, domain)
    attribute.data.foreach_set("vector", values.astype(np.float32).ravel())
    mesh.update()


def stored(mesh: bpy.types.Mesh, name: str, width: int = 3) -> np.ndarray:
    return read(mesh.attributes[name].data, "vector", width)


def slots(mesh: bpy.types.Mesh) -> np.ndarray:
    """Of each face. An index past the last slot means the last."""
    found = read(mesh.polygons, "material_index", kind=np.int32)
    return found.clip(0, max(len(mesh.materials) - 1, 0))


def owners(mesh: bpy.types.Mesh) -> np.ndarray:
    """The face of each corner."""
    totals = read(mesh.polygons, "loop_total", kind=np.int32)
    return np.repeat(np.arange(len(totals)), totals)


def areas(mesh: bpy.types.Mesh, matrix: Matrix) -> np.ndarray:
    points = read(mesh.vertices, "co", 3) @ np.array(matrix.to_3x3()).T
    a, b, c = points[read(mesh.loop_triangles, "vertices", 3, np.int32)].swapaxes(0, 1)
    faces = read(mesh.loop_triangles, "polygon_index", kind=np.int32)
    return np.bincount(faces, np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2)


def set_materials(mesh: bpy.types.Mesh, materials: list[bpy.types.Material | None]) -> None:
    """The faces keep their indices."""
    for _ in materials[len(mesh.materials) :]:
        mesh.materials.append(None)
    for number in range(len(mesh.materials)):
        mesh.materials[number] = materials[min(number, len(materials) - 1)]


@contextmanager
def edited(mesh: bpy.types.Mesh) -> Iterator[bmesh.types.BMesh]:
    """It ends with no n-gons, as Blender finds no tangents for a mesh that has one."""
    with _keeping_normals(mesh, Matrix()):
        editable = bmesh.new()
        editable.from_mesh(mesh)
        yield editable
        ngons = [face for face in editable.faces if len(face.verts) > 4]
        bmesh.ops.triangulate(editable, faces=ngons, ngon_method="EAR_CLIP")
        editable.to_mesh(mesh)
        editable.free()


def remove_ngons(mesh: bpy.types.Mesh) -> None:
    if (read(mesh.polygons, "loop_total", kind=np.int32) > 4).any():
        with edited(mesh):
            pass


def transform(mesh: bpy.types.Mesh, matrix: Matrix) -> None:
    """A mirrored mesh still faces outwards."""
    if matrix == Matrix():
        return
    with _keeping_normals(mesh, matrix):
        mesh.transform(matrix)
        if matrix.is_negative:
            mesh.flip_normals()
    linear, shift = np.array(matrix.to_3x3()), np.array(matrix.translation)
    for name in [a.name for a in mesh.attributes if a.name.startswith(key_name(0)[:-1])]:
        store(mesh, name, "POINT", stored(mesh, name) @ linear.T + shift)


@contextmanager
def _keeping_normals(mesh: bpy.types.Mesh, matrix: Matrix) -> Iterator[None]:
    if mesh.normals_domain == "FACE":
        yield
        return
    store(mesh, NORMALS, "CORNER", read(mesh.corner_normals, "vector", 3))
    yield
    normals = stored(mesh, NORMALS) @ np.array(matrix.to_3x3().inverted_safe())
    mesh.attributes.remove(mesh.attributes[NORMALS])
    mesh.normals_split_custom_set(normals / np.linalg.norm(normals, axis=1)[:, None].clip(1e-20))


def restore_keys(obj: bpy.types.Object, keys: bpy.types.Key) -> list[str]:
    """Returns those that are lost, as a modifier gave them another number of vertices."""
    mesh, lost = obj.data, []
    obj.shape_key_clear()
    for number, old in enumerate(keys.key_blocks):
        if number and key_name(number) not in mesh.attributes:
            lost.append(old.name)
            continue
        new = obj.shape_key_add(name=old.name, from_mix=False)
        if number:
            new.data.foreach_set("co", stored(mesh, key_name(number)).ravel())
        for field in ("slider_max", "slider_min", "slider_max", "value", "mute"):
            setattr(new, field, getattr(old, field))
    blocks = mesh.shape_keys.key_blocks
    for new in blocks:
        new.relative_key = blocks.get(keys.key_blocks[new.name].relative_key.name, blocks[0])
    copy_animation(keys, mesh.shape_keys)
    return lost


def copy_animation(old: bpy.types.ID, new: bpy.types.ID) -> None:
    if (source := old.animation_data) is None:
        return
    animation = new.animation_data_create()
    versions.share_action(source, animation)
    for curve in source.drivers:
        animation.drivers.from_existing(src_driver=curve)
    for track in source.nla_tracks:
        copy = animation.nla_tracks.new()
        copy.name, copy.mute = track.name, track.mute
        for strip in (strip for strip in track.strips if strip.action):
            made = copy.strips.new(strip.name, int(strip.frame_start), strip.action)
            versions.share_action(strip, made)


def tidy(mesh: bpy.types.Mesh) -> None:
    for name in [each.name for each in mesh.attributes if each.name.lower().startswith(OURS)]:
        mesh.attributes.remove(mesh.attributes[name])
