import os
import shlex
import subprocess
import sys

import bpy
import numpy as np
import pytest

from tests.support.scenes import active, generate, look_down, node, pixels, press, render, sun

MAPS = ("basecolor", "normal", "height", "roughness", "metallic")
# The real worker, on a machine whose memory runs out after a few patches.
STARVED = """
import itertools, torch, matsmith.cli as cli, matsmith.engine.refining.diffusion as r
calls, decode = itertools.count(), (Refiner := r.DiffusionRefiner)._decode_patches
Refiner._decode_patches = lambda *a: decode(*a) if next(calls) < 4 else torch.empty(2**58)
cli.app(["worker"])
"""


@pytest.fixture
def material(plane):
    return generate()


def shown(material):
    return [node(material, role).image.name for role in MAPS]


def test_a_4096_bake_is_whole_after_reopening_with_no_addon(material, tmp_path):
    draft = pixels(node(material, "basecolor").image)
    assert bpy.ops.matsmith.bake(size=4096) == {"FINISHED"}
    look_down()
    sun()
    ours = render(tmp_path / "ours.exr")
    files = [tmp_path / name for name in ("a.blend", "theirs.exr", "resaved.blend")]
    bpy.ops.wm.save_as_mainfile(filepath=str(files[0]), compress=False)
    blank = {"BLENDER_USER_RESOURCES": str(tmp_path)}
    subprocess.run(
        [sys.executable, "-m", "tests.support.scenes", *files], env=os.environ | blank, check=True
    )
    np.testing.assert_allclose(pixels(bpy.data.images.load(str(files[1]))), ours, atol=1e-3)

    bpy.ops.wm.open_mainfile(filepath=str(files[2]))
    material = bpy.data.materials["red brick wall"]
    for role in MAPS:
        assert node(material, role).image.packed_file
        assert tuple(node(material, role).image.size) == (4096, 4096)
    assert len(np.unique(pixels(node(material, "height").image)[::8, ::8, 0])) > 5000
    averaged = (
        pixels(node(material, "basecolor").image).reshape(256, 16, 256, 16, 3).mean(axis=(1, 3))
    )
    assert -10 * np.log10(np.mean((averaged - draft) ** 2)) >= 35
    assert active(material).draft.basecolor.packed_file


def test_height_keeps_its_16_bits_in_a_render(material, tmp_path):
    bpy.ops.matsmith.bake(size=512)
    height = node(material, "height")
    height.interpolation = "Closest"
    for output in (n for n in material.node_tree.nodes if n.type == "OUTPUT_MATERIAL"):
        material.node_tree.links.new(height.outputs["Color"], output.inputs["Surface"])
    look_down()
    bpy.context.scene.render.resolution_percentage = 200
    np.testing.assert_allclose(render(tmp_path / "h.exr"), pixels(height.image), atol=2e-5)


def test_a_reopened_file_bakes_and_one_click_goes_back(addon, material, tmp_path):
    drafts = shown(material)
    node(material, "displacement").inputs["Scale"].default_value = 0.125
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    material = bpy.context.object.active_material
    bpy.ops.matsmith.bake(size=512)
    bpy.ops.matsmith.bake(size=600, detail=0)
    bakes = shown(material)
    assert bakes == [f"red_brick_wall_600_{role}" for role in MAPS]
    assert len(bpy.data.images) == 11
    bpy.ops.matsmith.show(maps="draft")
    assert shown(material) == drafts
    assert node(material, "displacement").inputs["Scale"].default_value == 0.125
    generate("sand")
    bpy.ops.matsmith.show(maps="bake", variant=material.matsmith.variants[0].name)
    assert shown(material) == bakes


def test_paint_on_the_draft_is_baked(material):
    image = node(material, "basecolor").image
    image.pixels.foreach_set(np.tile(np.array([0, 0, 1, 1], np.float32), 256 * 256))
    bpy.ops.matsmith.bake(size=512, detail=0)
    np.testing.assert_allclose(
        pixels(node(material, "basecolor").image).mean(axis=(0, 1)), (0, 0, 1), atol=0.01
    )


def test_files_beside_the_blend_move_with_it_and_overwrite_nothing(material, tmp_path):
    with pytest.raises(RuntimeError, match=r"Save the \.blend first"):
        bpy.ops.matsmith.bake(size=512, external=True)
    (tmp_path / "here/textures").mkdir(parents=True)
    (mine := tmp_path / "here/textures/red_brick_wall_512_height.png").write_text("mine")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "here/a.blend"))
    bpy.ops.matsmith.bake(size=512, external=True)
    assert mine.read_text() == "mine"
    bpy.ops.wm.save_mainfile()
    (tmp_path / "here").rename(tmp_path / "there")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "there/a.blend"))
    for role in MAPS:
        image = node(bpy.context.object.active_material, role).image
        assert image.filepath == f"//textures/red_brick_wall_512-2_{role}.png"
        assert (image.packed_file, tuple(image.size)) == (None, (512, 512))


def test_a_bake_that_cannot_be_written_is_packed(addon, material, tmp_path):
    (tmp_path / "textures").write_text("a file in the way")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.matsmith.bake(size=512, detail=0, external=True)
    assert active(material).bake.height.packed_file
    assert "are packed" in addon.jobs.queue.queue.notices[-1].text


def test_a_long_bake_says_so_before_it_starts(addon, material, run_timer, monkeypatch):
    baking = addon.jobs.baking
    monkeypatch.setattr(baking, "MAX_SECONDS", 0.01)
    addon.jobs.queue.queue.estimates.clear()
    material.matsmith.bake_size = "1024"
    options = addon.ui.requests.bake_options(material.matsmith, {})
    assert baking.long_bake_seconds(options) is None
    press("bake")
    run_timer()
    assert baking.long_bake_seconds(options) > 0.01
    assert not active(material).bake.record
    press("bake")
    run_timer()
    assert tuple(node(material, "normal").image.size) == (1024, 1024)


@pytest.mark.parametrize("mishap", ["cancel", "kill", "memory"])
def test_a_bake_that_stops_midway_changes_nothing(addon, material, run_timer, monkeypatch, mishap):
    before, queue = shown(material), addon.jobs.queue.queue
    if mishap == "memory":
        python = shlex.split(os.environ["MATSMITH_WORKER"])[0]
        monkeypatch.setenv("MATSMITH_WORKER", shlex.join([python, "-c", STARVED]))
    monkeypatch.setattr(addon.jobs.baking, "MAX_SECONDS", 0)  # No estimate, on any machine.
    job = press("bake", size=2048, refiner="diffusion")
    run_timer(until=lambda: job.progress.seconds_left)
    assert "left" in job.progress.text
    if mishap == "cancel":
        bpy.ops.matsmith.cancel()
    elif mishap == "kill":
        queue.client.process.kill()
    run_timer()
    assert {"cancel": "", "kill": "worker stopped", "memory": "not enough memory"}[
        mishap
    ] in job.error
    assert (shown(material), len(bpy.data.images), active(material).bake.record) == (before, 6, "")


def test_bake_needs_a_draft_and_a_size_within_the_limit(plane):
    with pytest.raises(RuntimeError, match="Generate a draft first"):
        bpy.ops.matsmith.bake()
    generate()
    with pytest.raises(RuntimeError, match="8192"):
        bpy.ops.matsmith.bake(size=16384)
