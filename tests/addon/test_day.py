"""An environment artist's day, and what they hand on."""

import json
import math
import os
import struct
import subprocess
import sys

import bpy
import numpy as np
import pytest

from tests.support.scenes import active, generate, look_down, node, pixels, render, sun

ops = bpy.ops.matsmith
PROMPTS = [
    "red brick wall",
    "cobblestone",
    "oak planks",
    "green grass",
    "gravel",
    "rusty metal",
    "concrete",
    "white tiles",
    "sand",
    "tree bark",
]
PRESETS = ["gltf", "unreal", "unity-hdrp", "unity-urp", "godot", "materialx"]
# As each engine's documentation has it: file and channel of roughness and metallic.
ORM, MASK = (("orm", "Green"), ("orm", "Blue")), (("mask", "Alpha"), ("mask", "Red"))
PACKING = {"unreal": ORM, "godot": ORM, "unity-hdrp": MASK, "unity-urp": MASK}


def test_a_day(addon, plane, tmp_path):
    bpy.data.objects.remove(plane)
    for number, prompt in enumerate(PROMPTS):
        if number % 2 == 0:
            bpy.ops.mesh.primitive_cube_add(location=(3 * number, 0, 0))
        bpy.context.object.data.materials.append(bpy.data.materials.new(prompt))
        bpy.data.materials[prompt].matsmith.prompt = prompt
    bpy.context.object.data.materials.append(by_hand := bpy.data.materials.new("By hand"))
    by_hand.use_nodes = True
    tree = by_hand.node_tree
    noise = tree.nodes.new("ShaderNodeTexNoise")
    tree.links.new(noise.outputs["Color"], tree.nodes["Principled BSDF"].inputs["Base Color"])
    bpy.ops.object.select_all(action="SELECT")
    ops.fill(model="starter")
    with pytest.raises(RuntimeError, match="without a draft"):
        ops.fill()
    assert not bpy.data.materials["By hand"].matsmith.variants

    bpy.context.view_layer.objects.active = bpy.data.objects["Cube"]
    wall = bpy.context.object.active_material.matsmith
    ops.generate(variants=3)
    ops.pick(variant=wall.variants[2].name)
    ops.star()
    ops.discard(variant=wall.variants[1].name)
    ops.vary(strength=0.3)
    ops.restyle(prompt="mossy green brick wall")
    wall.use_roughness, wall.roughness_low, wall.roughness_high = True, 0.5, 0.9
    wall.tile_size, wall.variation = 1.5, 0.4
    ops.bake(size=512)
    ops.displace(faces=5000)
    photo = tmp_path / "photo.png"
    photo.write_bytes(active(bpy.data.materials["gravel"]).draft.basecolor.packed_file.data)
    bpy.context.object.active_material_index = 1
    ops.generate(image=str(photo), photo_mode="match")
    bpy.context.object.active_material_index = 0

    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "day.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "day.blend"))
    for prompt in PROMPTS:
        material = bpy.data.materials[prompt]
        recipe = json.loads(material.matsmith.variants[0].draft.record)["recipe"]
        assert recipe["prompt"] == prompt and node(material, "basecolor").image.packed_file
    wall = bpy.data.materials["red brick wall"].matsmith
    made = [json.loads(variant.draft.record)["recipe"]["operation"] for variant in wall.variants]
    assert made == ["generate", "generate", "generate", "vary", "restyle"]
    assert [variant.starred for variant in wall.variants] == [False, True, False, False, False]
    stored = active(bpy.data.materials["cobblestone"]).photo
    np.testing.assert_array_equal(pixels(stored), pixels(bpy.data.images.load(str(photo))))

    ops.export(preset="unreal")
    folder = tmp_path / "export/red_brick_wall_unreal"
    orm = pixels(bpy.data.images.load(str(folder / "T_red_brick_wall_orm.png")))
    assert orm.shape == (512, 512, 3)
    assert np.median(orm[..., 1]) == pytest.approx(0.7, abs=0.2)
    notes = (folder / "red_brick_wall_unreal.txt").read_text()
    assert "1.5 x 1.5 m" in notes and "large-scale variation" in notes
    with pytest.raises(RuntimeError, match="already exists"):
        ops.export(preset="unreal")
    ops.export(preset="unreal", overwrite=True)


def read_back(addon, folder, preset):
    """A plain material that reads the files as the preset's engine does."""
    material = bpy.data.materials.new(preset)
    addon.versions.enable_nodes(material)
    nodes, link = material.node_tree.nodes, material.node_tree.links.new
    shader = next(each for each in nodes if each.type == "BSDF_PRINCIPLED")

    def texture(name, channel="Color"):
        image = nodes.new("ShaderNodeTexImage")
        image.image = bpy.data.images.load(str(next(folder.glob(f"*_{name}.png"))))
        image.image.alpha_mode = "CHANNEL_PACKED"
        if name == "basecolor":
            addon.versions.read_as_srgb(image.image)
        else:
            image.image.colorspace_settings.is_data = True
        if channel in image.outputs:
            return image.outputs[channel]
        link(image.outputs["Color"], (split := nodes.new("ShaderNodeSeparateColor")).inputs[0])
        return split.outputs[channel]

    def scaled(socket, scale, offset):
        result = nodes.new("ShaderNodeVectorMath")
        result.operation = "MULTIPLY_ADD"
        result.inputs[1].default_value, result.inputs[2].default_value = scale, offset
        link(socket, result.inputs[0])
        return result.outputs[0]

    roughness, metallic = (
        texture(*where) for where in PACKING.get(preset, (("roughness",), ("metallic",)))
    )
    normal = texture("normal")
    if preset.startswith("unity"):
        roughness = scaled(roughness, (-1, -1, -1), (1, 1, 1))
    if preset == "unreal":
        normal = scaled(normal, (1, -1, 1), (0, 1, 0))
    link(normal, (normal_map := nodes.new("ShaderNodeNormalMap")).inputs["Color"])
    sockets = (texture("basecolor"), roughness, metallic, normal_map.outputs[0])
    for name, socket in zip(
        ("Base Color", "Roughness", "Metallic", "Normal"), sockets, strict=True
    ):
        link(socket, shader.inputs[name])
    return material


@pytest.mark.parametrize("metal", ["off", "on"])
def test_each_preset_read_back_renders_like_the_original(addon, plane, tmp_path, metal):
    material = generate()
    settings = material.matsmith
    look_down()
    sun()
    unadjusted = render(tmp_path / "a.exr")
    settings.use_colour, settings.colour, settings.metal = True, (0.2, 0.35, 0.5), metal
    settings.use_roughness, settings.roughness_low, settings.roughness_high = True, 0.35, 0.65
    settings.normal_strength, settings.rotation = 1.5, math.pi / 2
    original = render(tmp_path / "a.exr")
    assert np.abs(unadjusted - original).mean() > 0.3 * original.mean()
    for preset in PRESETS:
        plane.data.materials[0] = material
        ops.export(preset=preset, folder=str(tmp_path))
    for preset in reversed(PRESETS):
        folder = tmp_path / f"red_brick_wall_{preset}"
        if preset != "gltf":
            plane.data.materials[0] = read_back(addon, folder, preset)
        elif "OCIO" in os.environ:
            continue  # Blender's importer asks for colour spaces that ACES does not have.
        else:
            bpy.data.objects.remove(plane)
            bpy.ops.import_scene.gltf(filepath=str(folder / "red_brick_wall.gltf"))
        error = np.abs(render(tmp_path / "b.exr") - original).mean() / original.mean()
        print(f"{preset}, metal {metal}: {error:.4f}")
        assert error < 0.02


@pytest.mark.skipif(bpy.app.version < (4, 3), reason="bpy 4.2 crashes at exit after a glTF export")
def test_blenders_own_gltf_export_finds_the_maps(plane, tmp_path):
    generate()
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "a.glb"))
    data = (tmp_path / "a.glb").read_bytes()
    document = json.loads(data[20 : 20 + struct.unpack_from("<I", data, 12)[0]])
    (material,) = document["materials"]
    assert {"baseColorTexture", "metallicRoughnessTexture"} <= material[
        "pbrMetallicRoughness"
    ].keys()
    source = document["textures"][material["normalTexture"]["index"]]["source"]
    assert document["images"][source]["name"].endswith("normal")


@pytest.mark.skipif("OCIO" in os.environ, reason="this is that run")
def test_it_all_holds_under_aces(tmp_path):
    chosen = ["test_a_day", "test_each_preset_read_back_renders_like_the_original[off]"]
    command = [sys.executable, "-m", "pytest", "-qs", *(f"{__file__}::{name}" for name in chosen)]
    variables = {"OCIO": "ocio://cg-config-v1.0.0_aces-v1.3_ocio-v2.1"}
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert variables["OCIO"] in result.stdout + result.stderr
