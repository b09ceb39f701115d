"""Turns the selection into plain meshes as they render: no modifiers, curves or instances.

Parents, animation, armatures and shape keys stay.
"""

import zlib
from collections import Counter
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ..material import displacing, faces, surface
from ..material.target import SURFACE_TYPES
from . import meshes
from .remarks import Remarks

# An instance's Object Info > Random, which an object of its own would not have.
RANDOM = "matsmith_random"
# More instances of one mesh are a scatter, where an engine needs them to stay one mesh.
MAX_DISTINCT_INSTANCES = 64
CARRIED = {*SURFACE_TYPES, "EMPTY", "ARMATURE", "LIGHT", "CAMERA"}


@dataclass(eq=False)
class Piece:
    """A mesh object. Those that have the same shape share their mesh."""

    obj: bpy.types.Object
    materials: tuple[bpy.types.Material | None, ...]
    keys: bpy.types.Key | None = None
    """Its shape keys. Until `meshes.restore_keys`, their positions are attributes."""
    is_crowd: bool = False


def freeze(
    selected: list[bpy.types.Object], remarks: Remarks
) -> tuple[list[bpy.types.Object], list[Piece]]:
    """Returns every object to export, and the meshes among them."""
    for obj in selected:
        if obj.type not in CARRIED:
            remarks.add("Left out until converted to meshes", obj.name)
    rigs = [m.object for obj in selected for m in obj.modifiers if meshes.is_skin(m)]
    chosen = list(dict.fromkeys(obj for obj in (*selected, *rigs) if obj.type in CARRIED))
    _isolate(chosen)
    for obj in bpy.data.objects:
        _as_rendered(obj)
    instances = _instances(set(chosen))
    own = _own_meshes([obj for obj in chosen if obj.type == "MESH" and _shows_itself(obj)])

    objects, pieces = [], []
    for obj in chosen:
        made = instances.get(obj, [])
        matrix = obj.matrix_world.copy()
        if obj in own:
            mesh, materials = own[obj]
            pieces.append(Piece(obj, materials, obj.data.shape_keys))
            _take_mesh(obj, mesh)
        elif obj.type in SURFACE_TYPES:
            # A curve's or a text's surface is an instance, at its own place.
            is_self = obj.type != "MESH" and made and np.allclose(made[0].obj.matrix_basis, matrix)
            pieces += made[:1] if is_self else []
            obj = _replace(obj, made.pop(0).obj if is_self else bpy.data.objects.new("", None))
        obj.instance_type = "NONE"
        for piece in made:
            bpy.context.scene.collection.objects.link(piece.obj)
            piece.obj.parent, piece.obj.matrix_parent_inverse = obj, matrix.inverted_safe()
            if piece.is_crowd:
                remarks.add("Each mesh's instances share one look", obj.name)
        objects += [obj, *(piece.obj for piece in made)]
        pieces += [piece for piece in made if piece.obj.type == "MESH"]
    bpy.context.view_layer.update()
    return objects, pieces


def _isolate(chosen: list[bpy.types.Object]) -> None:
    """Only these and what places them stay in the scene, so that nothing else is evaluated."""
    needed = dict.fromkeys(chosen)
    for obj in chosen:
        if obj.instance_type in ("VERTS", "FACES"):
            needed |= dict.fromkeys(obj.children_recursive)
        if obj.type == "META":
            needed |= dict.fromkeys(o for o in bpy.context.view_layer.objects if o.type == "META")
        while obj := obj.parent:
            needed[obj] = None
    top = bpy.context.scene.collection
    for members in (top.children, top.objects):
        for member in list(members):
            members.unlink(member)
    for obj in needed:
        top.objects.link(obj)
        obj.hide_render = obj.hide_viewport = obj.hide_select = False
    bpy.context.view_layer.update()
    for obj in needed:
        obj.hide_set(False)
        obj.select_set(False)
    bpy.context.scene.render.use_simplify = False


def _as_rendered(obj: bpy.types.Object) -> None:
    """But for displacement, whose subdivision would only make a flat surface heavy."""
    if modifier := displacing.modifier_of(obj):
        obj.modifiers.remove(modifier)
    obj.show_instancer_for_viewport = obj.show_instancer_for_render
    for modifier in obj.modifiers:
        modifier.show_viewport = modifier.show_render
        if modifier.type in ("SUBSURF", "MULTIRES"):
            modifier.levels = modifier.render_levels
        elif modifier.type == "SCREW":
            modifier.steps = modifier.render_steps
    for system in obj.particle_systems:
        system.settings.display_percentage, system.settings.display_method = 100, "RENDER"


def _shows_itself(obj: bpy.types.Object) -> bool:
    is_instancer = obj.particle_systems or obj.instance_type != "NONE"
    is_template = obj.parent and obj.parent.instance_type in ("VERTS", "FACES")
    hidden = is_template or (is_instancer and not obj.show_instancer_for_render)
    return not hidden and displacing.count_faces(obj) > 0


def _instances(instancers: set[bpy.types.Object]) -> dict[bpy.types.Object, list[Piece]]:
    """Objects that are in no scene yet, by what made them."""
    made: dict[bpy.types.Object, list[Piece]] = {}
    copies: dict[int, bpy.types.Mesh] = {}
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        if not instance.is_instance or instance.parent.original not in instancers:
            continue
        seen, materials = instance.object, ()
        if seen.type == "MESH" and len(seen.data.polygons):
            if (key := seen.data.as_pointer()) not in copies:
                copies[key] = bpy.data.meshes.new_from_object(seen)
            obj = bpy.data.objects.new(seen.name, copies[key])
            materials = tuple(surface.slots_of(seen.original, seen.data))  # type: ignore[assignment]
        elif seen.type == "LIGHT":
            obj = bpy.data.objects.new(seen.name, seen.original.data)
        else:
            continue
        for name, value in seen.original.items():
            obj[name] = value
        obj[RANDOM] = (instance.random_id & 0xFFFFFFFF) / 0xFFFFFFFF
        obj.matrix_basis, obj.color = instance.matrix_world, seen.color
        made.setdefault(instance.parent.original, []).append(Piece(obj, materials))
    counts = Counter(piece.obj.data for pieces in made.values() for piece in pieces)
    for piece in (piece for pieces in made.values() for piece in pieces):
        piece.is_crowd = counts[piece.obj.data] > MAX_DISTINCT_INSTANCES
    return made


def _own_meshes(
    objects: list[bpy.types.Object],
) -> dict[bpy.types.Object, tuple[bpy.types.Mesh, tuple[Any, ...]]]:
    """At rest, with their materials. All are read before any is changed, as one may cut another."""
    for obj in objects:
        for modifier in filter(meshes.is_skin, obj.modifiers):
            modifier.show_viewport = modifier.show_render = False
        obj.show_only_shape_key, obj.active_shape_key_index = True, 0
    depsgraph = bpy.context.evaluated_depsgraph_get()
    found, copies = {}, {}
    for obj in objects:
        evaluated = obj.evaluated_get(depsgraph)
        points = faces.read(evaluated.data.vertices, "co", 3)
        key = obj.data, tuple(m.type for m in obj.modifiers), zlib.crc32(points.data)
        materials = tuple(surface.slots_of(obj, evaluated.data))
        if key not in copies:
            copies[key] = bpy.data.meshes.new_from_object(
                evaluated, preserve_all_data_layers=True, depsgraph=depsgraph
            )
            _store_keys(obj, copies[key])
        found[obj] = copies[key], materials
    return found


def _store_keys(obj: bpy.types.Object, mesh: bpy.types.Mesh) -> None:
    """Each shape key goes through the modifiers too, which Blender's exporters cannot do."""
    for number in range(1, len(obj.data.shape_keys.key_blocks) if obj.data.shape_keys else 0):
        obj.active_shape_key_index = number
        obj.data.update_tag()
        shaped = obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
        if len(shaped.vertices) == len(mesh.vertices):
            meshes.store(
                mesh, meshes.key_name(number), "POINT", faces.read(shaped.vertices, "co", 3)
            )


def _take_mesh(obj: bpy.types.Object, mesh: bpy.types.Mesh) -> None:
    # Generated coordinates go by the mesh before its modifiers.
    mesh.use_auto_texspace = False
    mesh.texspace_location, mesh.texspace_size = obj.data.texspace_location, obj.data.texspace_size
    name, obj.data.name = obj.data.name, ""
    mesh.name = name if mesh.users == 0 else mesh.name
    for modifier in [each for each in obj.modifiers if not meshes.is_skin(each)]:
        obj.modifiers.remove(modifier)
    obj.data, obj.show_only_shape_key = mesh, False
    for slot in obj.material_slots:
        slot.link = "DATA"


def _replace(old: bpy.types.Object, new: bpy.types.Object) -> bpy.types.Object:
    """An object cannot change its type. The old one stays for the constraints that follow it."""
    name, old.name = old.name, ""
    new.name = name
    bpy.context.scene.collection.objects.link(new)
    placing = ("parent", "parent_type", "parent_bone", "matrix_parent_inverse", "rotation_mode")
    for field in (*placing, "matrix_basis"):
        setattr(new, field, getattr(old, field))
    for constraint in old.constraints:
        new.constraints.copy(constraint)
    meshes.copy_animation(old, new)
    for child in old.children:
        inverse = child.matrix_parent_inverse.copy()
        child.parent, child.matrix_parent_inverse = new, inverse
    bpy.context.scene.collection.objects.unlink(old)
    return new
