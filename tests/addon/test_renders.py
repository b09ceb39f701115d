import json
import os
import subprocess
import sys

import bpy
import numpy as np
import pytest

from buildlib import environments
from tests.support.scenes import (
    active,
    generate,
    look_down,
    node,
    pixels,
    render,
    render_vector,
    sun,
)


@pytest.fixture
def dense(plane):
    plane.data.shade_smooth()
    modifier = plane.modifiers.new("Subdivision", "SUBSURF")
    modifier.subdivision_type, modifier.levels, modifier.render_levels = "SIMPLE", 7, 8
    return plane


def mean_slope(normals):
    return np.hypot(normals[..., 0], normals[..., 1]).mean() / normals[..., 2].mean()


def slope_ratio(material, file, engine):
    """The shading normals' slope over the normal map's own."""
    node(material, "normal").interpolation = "Closest"  # Filtering would flatten it a little.
    socket = node(material, "shader").inputs["Normal"].links[0].from_socket
    shading = render_vector(material, socket, file, engine)
    return mean_slope(shading) / mean_slope(pixels(node(material, "normal").image) * 2 - 1)


@pytest.mark.parametrize("scale", [1, 3])
def test_displacement_moves_the_surface_by_the_stated_depth(dense, tmp_path, scale):
    dense.scale = (scale,) * 3
    material = generate()
    material.matsmith.tile_size = 2 * scale
    stated = node(material, "displacement").inputs["Scale"].default_value
    assert stated == pytest.approx(json.loads(active(material).draft.record)["depth"] * 2 * scale)
    look_down(2 * scale)
    position = material.node_tree.nodes.new("ShaderNodeNewGeometry").outputs["Position"]
    moved = render_vector(material, position, tmp_path / "z.exr")[..., 2]
    height = pixels(node(material, "height").image)[..., 0]
    measured = np.polyfit(height.ravel(), moved.ravel(), 1)[0]
    print(f"depth: stated {stated:.4f} m, measured {measured:.4f} m")
    assert stated > 0.005 * scale
    assert measured == pytest.approx(stated, rel=0.05)
    assert abs(moved.mean()) < stated * 0.01


def test_choosing_the_method_by_hand_lets_the_height_through(plane):
    material = generate()
    assert node(material, "displacement").mute
    material.displacement_method = "BOTH"
    bpy.context.view_layer.update()
    assert not node(material, "displacement").mute


@pytest.mark.parametrize(
    ("engine", "mesh"), [("CYCLES", "dense"), ("CYCLES", "dense flat"), ("EEVEE", "dense")]
)
def test_relief_is_counted_once(request, tmp_path, engine, mesh):
    obj = request.getfixturevalue(mesh.split()[0])
    if mesh == "dense flat":
        obj.data.shade_flat()
    material = generate()
    assert material.displacement_method == ("BOTH" if mesh == "dense" else "BUMP")
    look_down()
    ratio = slope_ratio(material, tmp_path / "n.exr", engine)
    print(f"slope: {engine} {mesh} {ratio:.3f}")
    assert ratio == pytest.approx(1, abs=0.1)


def test_the_obvious_wiring_would_fail_that_measure(plane, tmp_path):
    material = generate()
    node(material, "displacement").mute = False
    plain = material.node_tree.nodes.new("ShaderNodeNormalMap")
    material.node_tree.links.new(node(material, "normal").outputs[0], plain.inputs["Color"])
    material.node_tree.links.new(plain.outputs[0], node(material, "shader").inputs["Normal"])
    look_down()
    assert slope_ratio(material, tmp_path / "n.exr", "EEVEE") > 1.3


def test_the_file_renders_the_same_with_no_addon_and_no_caches(dense, tmp_path):
    record = active(generate()).draft.record
    look_down()
    sun()
    ours = render(tmp_path / "ours.exr")
    bpy.context.scene.render.filepath = ""
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"), compress=False)
    for private in ("BLENDER_USER_RESOURCES", "MATSMITH_CACHE"):
        assert os.environ[private].encode() not in (tmp_path / "a.blend").read_bytes()

    (empty := tmp_path / "empty").mkdir()
    blank = dict.fromkeys(
        ["BLENDER_USER_RESOURCES", "HOME", "TMPDIR", "MATSMITH_CACHE"], str(empty)
    )
    files = [tmp_path / name for name in ("a.blend", "theirs.exr", "resaved.blend")]
    command = [sys.executable, "-m", "tests.support.scenes", *files]
    subprocess.run(command, env=os.environ | blank, check=True)
    theirs = pixels(bpy.data.images.load(str(files[1])))
    assert ours[..., 0].mean() > 1.5 * ours[..., 2].mean() > 0
    np.testing.assert_allclose(theirs, ours, atol=1e-3)
    bpy.ops.wm.open_mainfile(filepath=str(files[2]))
    assert active(bpy.data.materials["red brick wall"]).draft.record == record


def test_the_demo_leaves_a_blend_and_a_render(addon, tmp_path):
    python = environments.backend()  # Blender's is too old for build.py.
    subprocess.run([python, "build.py", "demo", "red brick wall", "--out", tmp_path], check=True)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "demo.blend"))
    assert bpy.data.objects["Ball"].active_material.displacement_method == "BOTH"
    red, _, blue = pixels(bpy.data.images.load(str(tmp_path / "demo.png")))[220:420, 220:420].T
    assert red.mean() > 1.2 * blue.mean()
    assert red.std() > 0.03
