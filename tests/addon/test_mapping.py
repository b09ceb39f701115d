"""Real-world scale, rotation, box mapping and displacement, measured in renders."""

import math

import bpy
import numpy as np
import pytest

from tests.addon.test_placement import assert_level
from tests.support.scenes import (
    generate,
    look_at,
    look_down,
    node,
    pixels,
    render,
    render_vector,
    sun,
)

STRETCH = (4, 1, 0.2)


@pytest.fixture
def slab(plane):
    """The default cube, 8 x 2 x 0.4 m by unapplied scale."""
    bpy.data.objects.remove(plane)
    bpy.ops.mesh.primitive_cube_add()
    bpy.context.object.scale = STRETCH
    return bpy.context.object


def shading_normals(material, file, engine="CYCLES"):
    return render_vector(material, node(material, "normal_map").outputs[0], file, engine)


def tile_metres(material, file, width):
    """The distance over which the texture's coordinates advance by 1, across and up the render."""
    socket = node(material, "basecolor").inputs["Vector"].links[0].from_socket
    lift = material.node_tree.nodes.new("ShaderNodeVectorMath")
    lift.inputs[1].default_value = (20, 20, 0)  # Emission is never negative.
    material.node_tree.links.new(socket, lift.inputs[0])
    uv = render_vector(material, lift.outputs[0], file)[64:192, 64:192, :2]
    steps = (np.linalg.norm(np.diff(uv, axis=axis), axis=2).mean() for axis in (1, 0))
    return [width / 256 / step for step in steps]


def exact(material):
    for each in material.node_tree.nodes:
        if each.type == "TEX_IMAGE":
            each.interpolation = "Closest"


def slope(normals):
    return np.hypot(normals[..., 0], normals[..., 1]).mean() / normals[..., 2].mean()


@pytest.mark.parametrize("mapping", ["uv", "box"])
def test_a_tile_measures_2_m_on_a_stretched_cube_with_full_normals(slab, tmp_path, mapping):
    slab.scale = (1, 1, 1)
    material = generate()
    material.matsmith.mapping, slab.scale = mapping, STRETCH
    exact(material)
    look_down()
    ratio = slope(shading_normals(material, tmp_path / "n.exr")) / slope(
        pixels(node(material, "normal").image) * 2 - 1
    )
    sizes = tile_metres(material, tmp_path / "top.exr", 2)
    assert sizes == pytest.approx([2, 2], rel=0.01)
    assert ratio == pytest.approx(1, abs=0.03)
    if mapping == "uv":
        look_down(0.4, (0, -3, 0), (math.pi / 2, 0, 0))
        sizes += tile_metres(material, tmp_path / "side.exr", 0.4)
        assert sizes == pytest.approx([2] * 4, rel=0.01)
    print(f"{mapping}: tile {np.round(sizes, 3)} m, slope {ratio:.3f}")


def test_an_object_that_takes_the_material_later_gets_the_same_tile(plane, tmp_path):
    material = generate()
    material.matsmith.tile_size = 0.5
    bpy.ops.mesh.primitive_plane_add(size=1, location=(0, 0, 1))
    other = bpy.context.object
    other.data.materials.append(material)
    other.scale = (7, 3, 1)
    bpy.context.view_layer.update()
    bpy.ops.object.transform_apply(location=False)
    look_down()
    assert tile_metres(material, tmp_path / "a.exr", 2) == pytest.approx([0.5, 0.5], rel=0.01)


def test_the_default_cube_gets_level_courses(slab, tmp_path):
    material = generate()
    for side in ((1, 0, 0), (0, 1, 0), (-1, 0, 0), (0, -1, 0)):
        look_at(np.multiply(side, STRETCH), side, 0.3)
        assert_level(material, tmp_path, 0.3)


def test_uvs_that_no_tile_size_suits_get_box_mapping_and_stay_as_they_are(slab, tmp_path):
    bpy.ops.object.transform_apply()
    for corner in slab.data.uv_layers[0].uv:
        corner.vector.x += 0.01
    before = [tuple(corner.vector) for corner in slab.data.uv_layers[0].uv]
    look_at((0, -1, 0), (0, -1, 0), 0.3)
    assert_level(generate(), tmp_path, 0.3)
    assert [tuple(corner.vector) for corner in slab.data.uv_layers[0].uv] == before


@pytest.mark.parametrize("engine", ["CYCLES", "EEVEE"])
@pytest.mark.parametrize("mapping", ["uv", "box"])
def test_20_mm_of_depth_measure_20_mm_on_a_stretched_cube(slab, tmp_path, mapping, engine):
    material = generate()
    settings, tree = material.matsmith, material.node_tree
    settings.mapping, settings.depth, settings.tile_size = mapping, 0.02, 8
    exact(material)
    node(material, "height").interpolation = "Linear"
    look_down()

    def normals_and(socket, axis, engine):
        """The shading normal's X and Y, and one more number, in one render."""
        parts = [
            tree.nodes.new(f"ShaderNode{kind}XYZ") for kind in ("Separate",) * 2 + ("Combine",)
        ]
        tree.links.new(node(material, "normal_map").outputs[0], parts[0].inputs[0])
        tree.links.new(socket, parts[1].inputs[0])
        for number, source in enumerate([*parts[0].outputs[:2], parts[1].outputs[axis]]):
            tree.links.new(source, parts[2].inputs[number])
        seen = render_vector(material, parts[2].outputs[0], tmp_path / "a.exr", engine)[8:-8, 8:-8]
        return np.hypot(seen[..., 0], seen[..., 1]).mean(), seen[..., 2]

    flat, height = normals_and(node(material, "height").outputs[0], 0, "CYCLES")
    bpy.ops.matsmith.displace(faces=100_000)
    position = tree.nodes.new("ShaderNodeNewGeometry").outputs["Position"]
    tilted, moved = normals_and(position, 2, engine)
    # The faces are eight pixels long, so both are compared at twice that scale.
    coarse = [x.reshape(240, 15, 16).mean(axis=2).ravel() for x in (height, moved)]
    depth, ratio = np.polyfit(*coarse, 1)[0], tilted / flat
    print(f"{mapping} {engine}: depth {depth * 1000:.1f} mm, slope {ratio:.3f}")
    assert depth == pytest.approx(0.02, rel=0.08)
    assert ratio == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("mapping", ["uv", "box"])
def test_a_texture_turned_90_degrees_shades_like_a_plane_turned(plane, tmp_path, mapping):
    settings = generate().matsmith
    settings.mapping = mapping
    look_down()
    sun()
    straight = render(tmp_path / "a.exr")
    settings.rotation = math.pi / 2
    texture_turned = render(tmp_path / "b.exr")
    settings.rotation, plane.rotation_euler.z = 0, math.pi / 2
    plane_turned = render(tmp_path / "c.exr")
    error = np.abs(texture_turned - plane_turned).mean() / plane_turned.mean()
    print(f"turned {mapping}: {error:.4f}")
    assert error < 0.01
    assert np.abs(np.rot90(straight, -1) - plane_turned).mean() > 10 * error * plane_turned.mean()


@pytest.mark.parametrize("turn", [(0, 0, 0), (math.pi / 2, 0, 0), (math.pi / 2, 0, math.pi / 2)])
def test_a_mesh_with_no_uvs_shades_like_one_with_them(plane, tmp_path, turn):
    plane.rotation_euler = turn
    bpy.ops.object.transform_apply()
    look_down(2, plane.data.polygons[0].normal * 3, turn)
    sun()
    generate(seed=1)
    with_uvs = render(tmp_path / "a.exr")
    plane.data.materials.clear()
    plane.data.uv_layers.remove(plane.data.uv_layers[0])
    generate(seed=1)
    error = np.abs(render(tmp_path / "b.exr") - with_uvs).mean() / with_uvs.mean()
    print(f"no UVs: {error:.4f}")
    assert error < 0.01


def test_displacement_keeps_to_its_budget_and_comes_off_again(slab):
    material = generate()
    bpy.ops.mesh.primitive_uv_sphere_add()
    bpy.context.object.data.materials.append(material)
    before = len(material.node_tree.links)
    bpy.ops.matsmith.displace(faces=60_000)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    faces = [len(obj.evaluated_get(depsgraph).data.polygons) for obj in bpy.data.objects]
    assert min(faces) > 5000 and 30_000 < sum(faces) <= 60_000
    bpy.ops.matsmith.displace(enable=False)
    assert not any(obj.modifiers for obj in bpy.data.objects)
    assert (len(material.node_tree.links), material.displacement_method) == (before, "BUMP")


def test_breaking_up_repetition_makes_tiles_and_objects_differ(plane, tmp_path):
    settings = generate().matsmith
    settings.tile_size = 0.25
    look_down()
    sun()

    def tiles():
        return render(tmp_path / "a.exr").reshape(8, 32, 8, 32, 3).mean(axis=(1, 3, 4))

    even = tiles()
    settings.variation = 0.7
    varied = tiles()
    assert even.std() / even.mean() < 0.01 and varied.std() / varied.mean() > 0.05
    assert varied.mean() == pytest.approx(even.mean(), rel=0.15)
    settings.variation, settings.object_offset, settings.tile_size = 0, 1, 2
    first = render(tmp_path / "a.exr")
    plane.name = "Another"
    plane.update_tag()
    assert np.abs(render(tmp_path / "a.exr") - first).mean() > 0.1 * first.mean()


def test_text_curves_and_edit_mode_take_a_mapping(plane):
    material = generate()
    measured = list(plane["matsmith_uv"])
    bpy.ops.object.mode_set(mode="EDIT")
    material.matsmith.mapping = "plain"
    bpy.ops.object.mode_set(mode="OBJECT")
    assert list(plane["matsmith_uv"]) == measured == [2, 2, 1]
    for add in (bpy.ops.object.text_add, bpy.ops.object.volume_add, bpy.ops.object.metaball_add):
        add()
        bpy.context.object.data.materials.append(material)
    material.matsmith.mapping = "uv"
    bpy.ops.object.text_add()
    assert generate("sand").matsmith.variants
