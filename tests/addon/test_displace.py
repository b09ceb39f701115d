"""The mesh that Displace makes."""

import bmesh
import bpy
import numpy as np
import pytest

from tests.support.scenes import add_mesh, generate, look_at, node, render_socket

ops = bpy.ops.matsmith


def evaluated(obj):
    return obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data


def values(mesh, name):
    data = mesh.attributes[name].data
    found = np.empty((len(data), len(data[0].vector)), np.float32)
    data.foreach_get("vector", found.ravel())
    return found


def edge_lengths(mesh):
    ends = np.empty((len(mesh.edges), 2), np.int32)
    mesh.edges.foreach_get("vertices", ends.ravel())
    return np.linalg.norm(np.subtract(*values(mesh, "position")[ends.T]), axis=1)


def open_length(mesh):
    copy = bmesh.new()
    copy.from_mesh(mesh)
    return sum(edge.calc_length() for edge in copy.edges if not edge.is_manifold)


def test_a_window_cut_in_an_ngon_stays_open(plane):
    outer, inner = [(0, 0), (4, 0), (4, 3), (0, 3)], [(1, 1), (2.5, 1), (2.5, 2), (1, 2)]
    wall = add_mesh([(x, 0, z) for x, z in outer + inner], [(0, 1, 2, 6, 5, 4), (2, 3, 0, 4, 7, 6)])
    generate()
    ops.displace(faces=8000)
    mesh = evaluated(wall)
    x, _, z = np.array([face.center for face in mesh.polygons]).T
    assert 4000 < len(x) <= 8000
    assert not ((x > 1) & (x < 2.5) & (z > 1) & (z < 2)).any()
    assert sum(face.area for face in mesh.polygons) == pytest.approx(12 - 1.5, rel=1e-3)
    assert open_length(mesh) == pytest.approx(14 + 5, rel=1e-3)


def test_a_cylinder_gets_even_edges_and_keeps_its_uvs_and_its_skin(plane, tmp_path):
    bpy.data.objects.remove(plane)
    bpy.ops.mesh.primitive_cylinder_add(radius=0.3, depth=3)
    column, material = bpy.context.object, generate()
    material.matsmith.depth_mm = 0
    look_at((0, 0, 1), (0, -1, 0.8), 1)
    uvs = node(material, "coordinates").outputs["UV"]
    uvs.hide = False
    before = render_socket(uvs, tmp_path / "a.exr")
    ops.displace(faces=20_000)
    low, middle, high = np.percentile(edge_lengths(evaluated(column)), (5, 50, 95)) * 1000
    print(f"cylinder edges: {low:.1f}, {middle:.1f} and {high:.1f} mm")
    assert high < 2 * low
    assert open_length(evaluated(column)) == 0
    assert np.abs(render_socket(uvs, tmp_path / "a.exr") - before).mean() < 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_any_closed_mesh_stays_closed_and_keeps_its_area(plane, seed):
    random, hull = np.random.default_rng(seed), bmesh.new()
    points = [hull.verts.new(point) for point in random.normal(size=(30, 3)) * (3, 1, 0.3)]
    bmesh.ops.delete(hull, geom=bmesh.ops.convex_hull(hull, input=points)["geom_interior"])
    hull.to_mesh(plane.data)
    area = sum(face.area for face in plane.data.polygons)
    generate()
    ops.displace(faces=6000)
    assert sum(face.area for face in evaluated(plane).polygons) == pytest.approx(area, rel=0.01)
    assert open_length(evaluated(plane)) == 0


def test_seams_are_still_held_after_the_uv_map_is_renamed(plane):
    bpy.ops.mesh.primitive_uv_sphere_add(segments=8, ring_count=6)
    ball = bpy.context.object
    ball.data.shade_smooth()
    generate()
    ops.displace(faces=3000)
    held, uvs = (values(evaluated(ball), name) for name in ("matsmith_held", "UVMap"))
    ball.data.uv_layers[0].name = "Renamed"
    bpy.context.view_layer.update()
    assert 0 < held[:, 0].mean() < 0.2
    np.testing.assert_array_equal(values(evaluated(ball), "matsmith_held"), held)
    np.testing.assert_array_equal(values(evaluated(ball), "Renamed"), uvs)


def test_weighted_normals_stay(plane, tmp_path):
    bpy.data.objects.remove(plane)
    bpy.ops.mesh.primitive_cube_add()
    cube = bpy.context.object
    cube.data.shade_smooth()
    cube.modifiers.new("Bevel", "BEVEL").width = 0.03
    cube.modifiers.new("Weighted", "WEIGHTED_NORMAL")
    material = generate()
    ops.displace(faces=5000)
    look_at((0, 0, 1), (0, 0, 1), 1.8)
    seen = render_socket(node(material, "placement").outputs["Normal"], tmp_path / "a.exr")
    assert np.degrees(np.arccos(seen[..., 2].min().clip(max=1))) < 3


def test_the_edges_follow_the_tile_and_an_edit_cannot_multiply_the_faces(plane):
    settings = generate().matsmith
    settings.tile_size = 16
    ops.displace()
    assert np.median(edge_lengths(evaluated(plane))) == pytest.approx(16 / 256)
    for vertex in plane.data.vertices:
        vertex.co *= 100
    plane.data.update()
    assert len(evaluated(plane).polygons) < 8 * 32**2


def test_each_face_keeps_its_material_and_the_render_uv_map(plane):
    bpy.ops.mesh.primitive_cube_add()
    cube, material = bpy.context.object, generate()
    cube.data.uv_layers.new(name="Second").active_render = True
    cube.data.materials.append(other := bpy.data.materials.new("Other"))
    cube.data.polygons[5].material_index = 1
    ops.displace(faces=2000)
    mesh = evaluated(cube)
    for face in mesh.polygons:
        wanted = other if face.normal.z > 0.5 else material
        assert mesh.materials[face.material_index].original == wanted
    assert [layer.name for layer in mesh.uv_layers if layer.active_render] == ["Second"]


def test_depth_is_shown_in_millimetres(plane):
    bpy.context.scene.unit_settings.scale_length = 0.01
    settings = generate().matsmith
    settings.depth_mm = 20
    assert (settings.depth, settings.depth_mm) == pytest.approx((2, 20))
