"""Tiles have the right size and direction, whatever happens to the objects."""

import math
import time

import bmesh
import bpy
import numpy as np
import pytest

from tests.support.scenes import add_mesh, feeding, generate, look_at, node, render_socket

UP, FRONT = (0, 0, 1), (0, -1, 0)


def coordinates(material, folder):
    return render_socket(node(material, "placement").outputs["Vector"], folder / "a.exr")[..., :2]


def steps(material, folder, width):
    """How far the texture's X and Y advance in a metre: across the render, and up it."""
    seen = coordinates(material, folder)
    ends = (seen[:, -1] - seen[:, 0], seen[-1] - seen[0])
    return np.array([np.median(each, axis=0) for each in ends]) / (width * (1 - 1 / len(seen)))


def assert_size(material, folder, point, normal=UP, width=0.5):
    look_at(point, normal, width)
    sizes = 1 / np.linalg.norm(steps(material, folder, width), axis=1)
    print(f"tile: {sizes.round(3)}")
    assert sizes == pytest.approx([2, 2], rel=0.01)


def assert_level(material, folder, width):
    np.testing.assert_allclose(steps(material, folder, width), np.eye(2) / 2, atol=0.005)


def add_plane(size, location, material=None):
    bpy.ops.mesh.primitive_plane_add(size=size, location=location)
    if material:
        bpy.context.object.data.materials.append(material)
    return bpy.context.object


def join():
    bpy.ops.object.select_all(action="SELECT")
    bpy.ops.object.join()


@pytest.mark.parametrize("mapping", ["auto", "uv"])
def test_a_panel_and_a_floor_in_two_slots_of_one_mesh(plane, tmp_path, mapping):
    plane.scale = (0.5, 0.5, 0.5)
    plane.data.materials.append(bpy.data.materials.new("Panel"))
    add_plane(10, (0, 0, -1), bpy.data.materials.new("Floor"))
    join()
    for slot in range(2):
        bpy.context.object.active_material_index = slot
        generate().matsmith.mapping = mapping
    for slot, point in zip(bpy.context.object.material_slots, [(3, 3, -1), (0, 0, 0)], strict=True):
        assert_size(slot.material, tmp_path, point)


def test_objects_joined_under_one_material(plane, tmp_path):
    material = generate()
    add_plane(10, (0, 0, -1), material)
    bpy.ops.mesh.primitive_cube_add(location=(20, 0, 0))
    bpy.context.object.data.materials.append(material)
    join()
    for point in [(3, 3, -1), (0, 0, 0)]:
        assert_size(material, tmp_path, point)
    look_at((20, -1, 0), FRONT, 0.5)
    assert_level(material, tmp_path, 0.5)


@pytest.mark.parametrize("made", ["own mesh", "new mesh", "instance"])
def test_a_set_material_node(plane, tmp_path, made):
    material, floor = generate(), add_plane(10, (0, 0, 1))
    tree = bpy.data.node_groups.new("Dress", "GeometryNodeTree")
    for way in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=way, socket_type="NodeSocketGeometry")
    kinds = ["NodeGroupInput" if made == "own mesh" else "GeometryNodeMeshGrid"]
    kinds += ["GeometryNodeSetMaterial", *["GeometryNodeGeometryToInstance"] * (made == "instance")]
    nodes = [tree.nodes.new(kind) for kind in (*kinds, "NodeGroupOutput")]
    for first, second in zip(nodes, nodes[1:], strict=False):  # noqa: RUF007
        tree.links.new(first.outputs[0], second.inputs[0])
    nodes[1].inputs["Material"].default_value = material
    floor.modifiers.new("Dress", "NODES").node_group = tree
    assert_size(material, tmp_path, (0, 0, 1))


def test_a_switched_render_uv_map_and_a_resize_in_edit_mode(plane, tmp_path):
    material = generate()
    second = plane.data.uv_layers.new()
    for corner in second.uv:
        corner.vector *= 5
    bpy.context.view_layer.update()
    second.active_render = True
    assert_size(material, tmp_path, (0, 0, 0))
    bpy.ops.object.mode_set(mode="EDIT")
    edited = bmesh.from_edit_mesh(plane.data)
    bmesh.ops.scale(edited, vec=(6, 2.5, 1), verts=edited.verts)
    bmesh.update_edit_mesh(plane.data)
    bpy.ops.object.mode_set(mode="OBJECT")
    assert_size(material, tmp_path, (0, 0, 0))


@pytest.mark.parametrize("uvs", [False, True])
def test_a_material_from_a_plane_on_a_cube(plane, tmp_path, uvs):
    material = generate()
    bpy.ops.mesh.primitive_cube_add(location=(5, 0, 0), calc_uvs=uvs)
    bpy.context.object.data.materials.append(None)
    bpy.context.view_layer.update()
    bpy.context.object.material_slots[0].material = material
    for side in (FRONT, (1, 0, 0)):
        look_at(np.add(side, (5, 0, 0)), side, 1)
        assert_level(material, tmp_path, 1)
    assert_size(material, tmp_path, (0, 0, 0))


def test_a_stretched_column_keeps_its_tile_size(plane, tmp_path):
    bpy.ops.mesh.primitive_cylinder_add(vertices=64, location=(5, 0, 0))
    material, bpy.context.object.scale = generate(), (1, 1, 4)
    assert_size(material, tmp_path, (5, -1, 0), FRONT, 0.2)


@pytest.mark.parametrize("slope", [8, 22, 45, 70])
def test_courses_stay_level_on_a_hip_roof(plane, tmp_path, slope):
    rise, turn = 3 * math.tan(math.radians(slope)), 0.4
    points = [(-5, -3, 0), (5, -3, 0), (5, 3, 0), (-5, 3, 0), (-2, 0, rise), (2, 0, rise)]
    bpy.data.objects.remove(plane)
    roof = add_mesh(points, [(0, 1, 5, 4), (1, 2, 5), (2, 3, 4, 5), (3, 0, 4)])
    roof.rotation_euler.z = turn
    roof.data.transform(roof.matrix_basis)
    roof.rotation_euler.z = 0
    material = generate()
    for face in roof.data.polygons:
        look_at(face.center, face.normal, 1)
        assert_level(material, tmp_path, 1)
    assert "Matsmith blend" not in material.node_tree.nodes  # One read cannot ghost.


@pytest.fixture
def walls(plane):
    """Two that meet at x = 0, with origins and scales of their own."""
    bpy.data.objects.remove(plane)
    for x, z, height in ((-2, 0.3, 1), (2, -0.45, 1.7)):
        bpy.ops.mesh.primitive_cube_add(location=(x, 1, z))
        bpy.context.object.scale = (2, 1, height)
        bpy.context.object.data.materials.append(bpy.data.materials.get("red brick wall"))
        material = bpy.context.object.active_material or generate()
    look_at((0, 0, 0), FRONT, 1)
    return material


def test_courses_meet_between_objects_in_the_world_and_move_by_the_offset(walls, tmp_path):
    def jump():
        return np.abs(np.diff(coordinates(walls, tmp_path), axis=1)).max()

    assert jump() > 0.1
    walls.matsmith.mapping = "world"
    assert jump() < 0.01
    before = coordinates(walls, tmp_path)
    walls.matsmith.offset = (0.5, 0, 0.2)
    np.testing.assert_allclose(coordinates(walls, tmp_path), before - (0.25, 0.1), atol=1e-3)


@pytest.mark.parametrize("way", ["setting", "node"])
def test_an_empty_is_the_origin(walls, tmp_path, way):
    walls.matsmith.mapping = "world"
    before = coordinates(walls, tmp_path)
    bpy.ops.object.empty_add(location=(0.5, 0, 0.2))
    empty = bpy.context.object
    if way == "setting":
        walls.matsmith.origin = empty
    else:
        node(walls, "coordinates").object = empty
    np.testing.assert_allclose(coordinates(walls, tmp_path), before - (0.25, 0.1), atol=1e-3)
    for angle in (math.pi / 2, 0.6):
        empty.rotation_euler.z, empty.scale = angle, (3, 3, 3)
        assert_level(walls, tmp_path, 1)
    empty.rotation_euler = (0, math.pi / 2, 0)
    np.testing.assert_allclose(abs(steps(walls, tmp_path, 1)), [[0, 0.5], [0.5, 0]], atol=0.005)
    assert walls.matsmith.origin == empty


@pytest.mark.parametrize("by", ["shape key", "armature"])
def test_box_mapping_moves_with_a_posed_mesh(plane, tmp_path, by):
    material = generate()
    material.matsmith.mapping = "box"
    look_at((0, 0, 0), UP, 1)
    rest, normals = coordinates(material, tmp_path), feeding(material, "Normal")
    rest_normals = render_socket(normals, tmp_path / "a.exr")
    # Stood up and moved aside: (x, y, z) goes to (0.7, x, y).
    if by == "shape key":
        plane.shape_key_add()
        key = plane.shape_key_add()
        for point in key.data:
            point.co = (0.7, *point.co[:2])
        key.value = 1
    else:
        bpy.ops.object.armature_add()
        rig = bpy.context.object
        plane.vertex_groups.new(name="Bone").add(range(4), 1, "REPLACE")
        plane.modifiers.new("Rig", "ARMATURE").object = rig
        bone = rig.pose.bones[0]
        pose = type(bone.matrix)([(0, 0, 1, 0.7), (1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 0, 1)])
        bone.matrix = pose @ bone.bone.matrix_local
    look_at((0.7, 0, 0), (1, 0, 0), 1)
    np.testing.assert_allclose(coordinates(material, tmp_path), rest, atol=1e-3)
    posed = render_socket(normals, tmp_path / "a.exr")
    assert np.abs(posed[..., [1, 2, 0]] - rest_normals).mean() < 0.05 * rest_normals[..., :2].std()


def test_scaling_the_parent_of_4000_objects_costs_little_and_grows_linearly(addon, plane):
    generate()
    handlers, notice = bpy.app.handlers.depsgraph_update_post, addon.material.watching._notice
    spent, seconds = [], {}

    def timed(*arguments):
        start = time.process_time()
        notice(*arguments)
        spent.append(time.process_time() - start)

    handlers[handlers.index(notice)] = timed
    try:
        for count in (1000, 4000):
            while len(plane.children) < count:
                for _ in range(500):
                    child = bpy.data.objects.new("Child", plane.data)
                    child.parent = plane
                    bpy.context.scene.collection.objects.link(child)
            for _ in range(2):
                bpy.context.view_layer.update()
            spent.clear()
            plane.scale = (count / 500, 1, 3)
            bpy.context.view_layer.update()
            seconds[count] = sum(spent)
    finally:
        handlers[handlers.index(timed)] = notice
    print(f"scaling: {seconds}")
    assert 0 < seconds[4000] < min(0.2, 8 * seconds[1000])
    assert list(child["matsmith_uv"]) == [2, 2, 1]
