"""A scene with one of each thing that artists select, each in a cell of the camera's picture."""

import math

import bpy
import numpy as np
from mathutils import Matrix

from benchmarks import round_trip
from tests.support import walls
from tests.support.scenes import look_down, sun

COLUMNS, CELL_PIXELS = 6, 16
TILT = (0.5, -0.4, 0.3)


def add(mesh, material, *, uvs=True, **options):
    getattr(bpy.ops.mesh, f"primitive_{mesh}_add")(calc_uvs=uvs, **options)
    obj = bpy.context.object
    obj.data.materials.append(material)
    return obj


def empty():
    bpy.ops.object.empty_add()
    return bpy.context.object


def variant(material, name, **settings):
    copy = material.copy()
    copy.name = name
    for key, value in settings.items():
        setattr(copy.matsmith, key, value)
    return copy


def foreign(name, texture=None):
    """Returns it, and the texture node that feeds its colour."""
    material = bpy.data.materials.new(name)
    if material.node_tree is None:
        material.use_nodes = True
    tree = material.node_tree
    colour = next(n for n in tree.nodes if n.type == "BSDF_PRINCIPLED").inputs["Base Color"]
    colour.default_value = 0.6, 0.2, 0.1, 1
    if node := texture and tree.nodes.new(texture):
        tree.links.new(node.outputs["Color"], colour)
    return material, node


def wall(folder, *, extras=False):
    """Puts the drawn wall on the active object."""
    bpy.ops.matsmith.import_set(path=str(walls.save(walls.wall(extras)[0], folder / f"{extras}")))
    return bpy.context.object.active_material


def build(folder):
    """Returns the cells' names. Everything is selected."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.mesh.primitive_cube_add(size=0.5, calc_uvs=False)
    brick, cells = wall(folder), {"no UVs": bpy.context.object}
    brick.name, settings = "Brick", brick.matsmith
    settings.tile_size, settings.rotation, settings.normal_strength = 1.5, 0.4, 1.5
    settings.use_colour, settings.colour = True, (0.2, 0.35, 0.5)
    settings.use_roughness, settings.roughness_low, settings.roughness_high = True, 0.4, 0.7
    boxed = variant(brick, "Boxed", mapping="box")
    world = variant(brick, "World", mapping="world", object_offset=1)
    varied = variant(brick, "Varied", hide_repeat=True, variation=0.8, wetness=0.2)

    cells["stretched"] = add("cube", brick, size=0.5)
    cells["stretched"].scale = 1.4, 0.5, 0.9
    cells["mirrored"] = add("cube", boxed, size=0.5)
    cells["mirrored"].scale = -1.2, 0.7, 1
    cells["ball by UVs"] = add("uv_sphere", brick, radius=0.4, segments=12, ring_count=8)
    bpy.ops.object.shade_smooth()
    cells["blended ball"] = add("ico_sphere", boxed, radius=0.35, subdivisions=2, uvs=False)
    bpy.ops.object.shade_smooth()
    cells["blended ball"].scale = 1.2, -0.8, 1

    cells["modifiers"] = add("cylinder", world, radius=0.2, depth=0.2, vertices=6)
    array = cells["modifiers"].modifiers.new("Array", "ARRAY")
    array.show_viewport, array.relative_offset_displace = False, (0.6, 0.3, 0.3)
    cells["layered"] = add("cube", varied, size=0.5)
    bpy.ops.matsmith.add_layer(variant=varied.matsmith.variants[0].name, mask="noise", amount=0.4)
    varied.matsmith.layers[0].use_colour, varied.matsmith.layers[0].colour = True, (0.1, 0.4, 0.05)
    cells["layered"].scale = 1.3, 0.7, 1

    bpy.ops.object.text_add()
    cells["text"] = text = bpy.context.object
    text.data.body, text.data.extrude, text.data.offset = "H", 0.1, 0.03
    text.data.align_x = text.data.align_y = "CENTER"
    text.data.materials.append(brick)

    cells["sheared"], child = empty(), add("cube", brick, size=0.45, rotation=(0, 0, 0.7))
    cells["sheared"].scale, child.parent = (1.4, 0.6, 1), cells["sheared"]

    cells["duplicates"] = empty()
    twin = add("cube", brick, size=0.3, location=(-0.2, 0, 0))
    bpy.ops.object.duplicate(linked=True)
    bpy.context.object.location.x, twin.name, bpy.context.object.name = 0.2, "Twin 1", "Twin 2"
    twin.parent = bpy.context.object.parent = cells["duplicates"]

    kit, part = bpy.data.collections.new("Kit"), add("cube", varied, size=0.5)
    bpy.context.view_layer.update()
    bpy.context.scene.collection.objects.unlink(part)
    kit.objects.link(part)
    cells["instance"] = empty()
    cells["instance"].instance_type, cells["instance"].instance_collection = "COLLECTION", kit

    pictured, node = foreign("Pictured", "ShaderNodeTexImage")
    (folder / "private").mkdir()
    (file := folder / "private/own.png").write_bytes(
        brick.node_tree.nodes["Matsmith basecolor"].image.packed_file.data
    )
    node.image = bpy.data.images.load(str(file))
    cells["slots"] = slots = add("cube", world, size=0.55)
    for material in (pictured, foreign("Even")[0], None):
        slots.data.materials.append(material)
    slots.data.polygons.foreach_set("material_index", [2, 0, 2, 3, 0, 1])
    slots.material_slots[3].link, slots.material_slots[3].material = "OBJECT", varied
    cells["procedural"] = add("cube", foreign("Noise", "ShaderNodeTexNoise")[0], size=0.5)

    cells["shape key"] = keyed = add("cube", brick, size=0.3)
    keyed.data.transform(Matrix.Translation((0.17, 0, 0)))
    keyed.modifiers.new("Mirror", "MIRROR")
    keyed.shape_key_add(name="Basis")
    tall = keyed.shape_key_add(name="Tall")
    for point in tall.data:
        point.co.y += 0.2 * (point.co.x > 0.1)
    tall.value = 0.75
    tall.keyframe_insert("value", frame=1)

    bpy.ops.object.armature_add()
    cells["armature"] = rig = bpy.context.object
    skin = add("cube", varied, size=0.45)
    skin.name, skin.parent, skin.modifiers.new("Skin", "ARMATURE").object = "Skin", rig, rig
    skin.vertex_groups.new(name="Bone").add(range(8), 1, "REPLACE")
    bone = rig.pose.bones[0]
    bone.location, bone.rotation_quaternion = (0.1, 0, 0.1), (math.cos(0.2), 0, math.sin(0.2), 0)
    for path in ("location", "rotation_quaternion"):
        bone.keyframe_insert(path, frame=1)

    bpy.ops.mesh.primitive_plane_add(size=0.75)
    cells["extras"], holed = bpy.context.object, wall(folder, extras=True)
    holed.name, settings = "Holed", holed.matsmith
    settings.tile_size, settings.occlusion_strength, settings.emission_strength = 1.1, 0.5, 1.5
    cells["baked extras"] = add("plane", variant(holed, "Patchy", variation=0.8), size=0.75)
    parted = variant(brick, "Parted", use_colour=False, use_face_colour=True, use_joint_colour=True)
    parted.matsmith.face_colour, parted.matsmith.joint_colour = (0.1, 0.2, 0.6), (0.7, 0.5, 0.05)
    cells["by part"] = add("plane", parted, size=0.75)

    for number, (name, obj) in enumerate(cells.items()):
        obj.name, obj.rotation_euler = name, TILT
        obj.location = number % COLUMNS + 0.5, number // COLUMNS + 0.5, 0
    rows = math.ceil(len(cells) / COLUMNS)
    look_down(COLUMNS, (COLUMNS / 2, rows / 2, 3))
    sun()
    round_trip.set_up(COLUMNS * CELL_PIXELS, rows * CELL_PIXELS, samples=32, bounces=0)
    bpy.context.scene.frame_end = 2
    bpy.context.view_layer.update()
    bpy.ops.object.select_all(action="SELECT")
    return list(cells)


def errors(names, seen, original):
    """Of each cell."""

    def cell(picture, number):
        row, column = np.multiply(divmod(number, COLUMNS), CELL_PIXELS)
        return picture[0, row : row + CELL_PIXELS, column : column + CELL_PIXELS]

    pairs = ((name, cell(seen, n), cell(original, n)) for n, name in enumerate(names))
    return {name: round(round_trip.error(*pair), 4) for name, *pair in pairs}
