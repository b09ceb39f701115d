"""A .blend that Matsmith 0.1 saved opens whole."""

import os
import subprocess
import sys

import bpy
import numpy as np
import pytest

from tests.addon.test_travel import leaks, phone_photo, upright
from tests.support.scenes import active, paint, pixels, render, reopen, shown
from tests.support.shared import shared

ops = bpy.ops.matsmith
# With no add-on: frames the scene, and renders it as it was saved.
UNTOUCHED = """
import sys, bpy
from tests.support.scenes import look_down, render, sun
bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
for place, obj in enumerate(bpy.data.objects):
    obj.location = (place * 2.2 - 2.2, 0, 0)
look_down(7, (0, 0, 9))
sun()
exec(sys.argv[3])
bpy.ops.wm.save_as_mainfile(filepath=sys.argv[2] + "/old.blend")
render(sys.argv[2] + "/old.exr")
"""


def open_released(tmp_path, change=""):
    command = [
        sys.executable,
        "-c",
        UNTOUCHED,
        shared("released/0.1/scene.blend"),
        tmp_path,
        change,
    ]
    subprocess.run(command, env=os.environ | {"BLENDER_USER_RESOURCES": str(tmp_path)}, check=True)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "old.blend"))


def select(name):
    bpy.context.view_layer.objects.active = bpy.data.objects[name]
    return bpy.context.object.active_material


def test_the_released_scene_opens_whole_and_can_be_worked_on(addon, tmp_path):
    open_released(tmp_path)
    for _ in range(2):
        seen = render(tmp_path / "new.exr")
        before = bpy.data.images.load(str(tmp_path / "old.exr"))
        assert pixels(before).std() > 0.03
        np.testing.assert_allclose(seen, pixels(before), atol=1e-4)
        select("Plane")
        wall = reopen(tmp_path / "new.blend")
    first, _, child = wall.matsmith.variants
    assert [variant.starred for variant in wall.matsmith.variants] == [False, True, False]
    assert child == active(wall) and shown(wall, "height") == child.bake.height
    assert tuple(child.bake.height.size) == (512, 512)
    unpainted = pixels(first.draft.basecolor)
    paint(first.draft.basecolor, (0, 0, 1))
    np.testing.assert_array_equal(pixels(child.parent.basecolor), unpainted)

    ops.export(preset="gltf", folder=str(tmp_path))
    ops.bake(size=384)
    assert (len(wall.matsmith.variants), tuple(shown(wall, "height").size)) == (3, (384, 384))
    ops.recall()
    assert (wall.matsmith.prompt, wall.matsmith.model) == ("grey bricks", "starter")
    np.testing.assert_array_equal(pixels(shown(wall, "basecolor")), unpainted)
    ops.restyle()

    photo = select("Sphere")
    assert photo.asset_data.tags[0].name == "Matsmith" and tuple(photo.preview.image_size) == (
        256,
        256,
    )
    assert tuple(active(photo).photo.size) == (512, 512)
    ops.vary()
    assert np.array_equal(*(pixels(variant.photo) for variant in photo.matsmith.variants))

    castle = select("Cube")
    ops.generate()
    assert "castle_wall_10_basecolor" in bpy.data.images
    assert "The artist's own" in castle.node_tree.nodes


def test_the_next_edit_moves_it_to_the_new_tree_with_the_artists_nodes_wired(addon, tmp_path):
    def wired(material):
        own = material.node_tree.nodes["The artist's own"]
        return [bool(socket.links) for socket in (*own.inputs, *own.outputs)]

    open_released(tmp_path)
    before, links = render(tmp_path / "new.exr"), wired(select("Cube"))
    assert any(links)
    for name in ("Plane", "Sphere", "Cube"):
        material = select(name)
        assert "Matsmith cycles_output" in material.node_tree.nodes
        material.matsmith.rotation += 0
        (output,) = (node for node in material.node_tree.nodes if node.type == "OUTPUT_MATERIAL")
        assert output.inputs["Displacement"].is_linked
        assert sum(node.type == "TEX_IMAGE" for node in material.node_tree.nodes) == 5
    error = np.abs(render(tmp_path / "new.exr") - before).mean() / before.mean()
    print(f"moved to the new tree: {error:.4f}")
    assert wired(material) == links and error < 0.03
    ops.add_layer(prompt="green moss")
    assert wired(material) == links


PRIVATE = """
import json
data = open({photo!r}, "rb").read()
bpy.data.images["gravel.png (packed)"].pack(data=data, data_len=len(data))
bpy.data.images["gravel.png (packed)"].buffers_free()
material = bpy.data.materials["castle wall"]
owner = material.bl_system_properties_get() if bpy.app.version >= (5, 0) else material
stored = owner["matsmith"]
model = dict(model="custom", custom_model="/{disk}/model")
stored["custom_model"], stored["folder"] = model["custom_model"], "/{disk}/out"
stored["variants"][0]["choices"] = stored["made_with"] = json.dumps(model)
"""


@pytest.mark.parametrize("way", ["opened", "appended"])
def test_what_it_stored_of_the_artists_computer_is_gone_from_the_next_save(addon, tmp_path, way):
    photo = phone_photo(tmp_path)
    open_released(tmp_path, PRIVATE.format(photo=str(photo), disk=(disk := photo.parent.name)))
    if way == "appended":
        bpy.ops.wm.read_homefile(use_empty=True)
        with bpy.data.libraries.load(str(tmp_path / "old.blend")) as (found, wanted):
            wanted.materials = found.materials
        for material in wanted.materials:
            material.use_fake_user = True
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "new.blend"), compress=False)
    assert leaks(tmp_path / "new.blend") == []
    settings = bpy.data.materials["castle wall"].matsmith
    assert (settings.custom_model, settings.folder) == (f"/{disk}/model", f"/{disk}/out")
    stored = active(bpy.data.materials["photo"]).photo
    np.testing.assert_allclose(pixels(stored), upright(photo), atol=0.02)
