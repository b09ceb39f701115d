"""Judges an exported scene by its renders in a Blender that has no add-on.

    python -m benchmarks.round_trip STAGE.blend FILE...

imports each file onto the stage, and leaves its renders in FILE.npy and its objects in FILE.json.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import bpy
import numpy as np

ROOT = Path(__file__).parents[1]


def error(seen: np.ndarray, original: np.ndarray) -> float:
    """The mean difference in linear light, as a share of the original's mean."""
    return float(np.abs(seen - original).mean() / original.mean())


def set_up(width: int, height: int, samples: int, bounces: int) -> None:
    """With the same samples in every render, and no denoiser."""
    render, cycles = bpy.context.scene.render, bpy.context.scene.cycles
    render.engine, render.resolution_x, render.resolution_y = "CYCLES", width, height
    render.image_settings.file_format, render.use_persistent_data = "OPEN_EXR", False
    cycles.samples, cycles.max_bounces = samples, bounces
    cycles.use_denoising = cycles.use_adaptive_sampling = False


def render(cameras: list[bpy.types.Object]) -> np.ndarray:
    """Cameras x H x W x RGB, from the bottom row up."""
    scene, pictures = bpy.context.scene, []
    for material in bpy.data.materials:  # Or the order of its faces would change all the noise.
        material.cycles.emission_sampling = "NONE"
    for scene.camera in cameras:
        with tempfile.TemporaryDirectory() as folder:
            scene.render.filepath = str(Path(folder, "render.exr"))
            bpy.ops.render.render(write_still=True)
            image = bpy.data.images.load(scene.render.filepath, check_existing=False)
            image.colorspace_settings.is_data = True
            pictures.append(np.array(image.pixels[:]).reshape(*image.size[:][::-1], 4)[..., :3])
            bpy.data.images.remove(image)
    return np.array(pictures, np.float32)


def cameras() -> list[bpy.types.Object]:
    return sorted(
        (o for o in bpy.context.scene.objects if o.type == "CAMERA"), key=lambda o: o.name
    )


def save_stage(file: Path) -> None:
    """This scene's world, lights, cameras and render settings."""
    stage = bpy.context.scene.copy()
    for members in (stage.collection.children, stage.collection.objects):
        for member in list(members):
            members.unlink(member)
    for obj in bpy.context.scene.objects:
        if obj.type in ("LIGHT", "CAMERA"):
            stage.collection.objects.link(obj)
    stage.view_layers[0].update()
    bpy.data.libraries.write(str(file), {stage})
    bpy.data.scenes.remove(stage)


def export_plainly(file: Path) -> None:
    """By Blender's own exporter, with the textures. For glTF, the materials are left broken."""
    if file.suffix == ".glb":
        for material in bpy.data.materials:
            if material.node_tree and "Matsmith basecolor" in material.node_tree.nodes:
                _link_straight(material.node_tree)
        bpy.ops.export_scene.gltf(filepath=str(file), export_apply=True, export_cameras=True)
    elif file.suffix == ".fbx":
        bpy.ops.export_scene.fbx(filepath=str(file), path_mode="COPY", embed_textures=True)
    else:
        bpy.ops.wm.usd_export(filepath=str(file), convert_world_material=False)


def _link_straight(tree: bpy.types.NodeTree) -> None:
    """The glTF exporter takes only images from our groups, but its search of them may never end."""
    shader = tree.nodes["Matsmith shader"]
    surface = shader.outputs[0].links[0].to_socket
    tree.links.clear()
    tree.links.new(shader.outputs[0], surface)
    for role, name in (("basecolor", "Base Color"), ("roughness", "Roughness")):
        if image := tree.nodes.get(f"Matsmith {role}"):
            tree.links.new(image.outputs["Color"], shader.inputs[name])


def read_back(stage: Path, *files: Path) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as profile:
        command = [sys.executable, "-m", "benchmarks.round_trip", *map(str, (stage, *files))]
        clean = os.environ | {"BLENDER_USER_RESOURCES": profile}
        subprocess.run(command, cwd=ROOT, env=clean, check=True, stdout=subprocess.DEVNULL)
    return [np.load(f"{file}.npy") for file in files]


def _facts(obj: bpy.types.Object) -> dict[str, object]:
    keys = getattr(obj.data, "shape_keys", None)
    return {
        "data": obj.data and obj.data.name,
        "parent": obj.parent and obj.parent.name,
        "materials": [slot.name for slot in obj.material_slots],
        "keys": keys.key_blocks.keys() if keys else [],
        "modifiers": [modifier.type for modifier in obj.modifiers],
    }


def main(stage: str, *files: str) -> None:
    for file in files:
        bpy.ops.wm.read_homefile(filepath=stage, load_ui=False)
        assert not hasattr(bpy.types.Material, "matsmith")
        own, staged = cameras(), set(bpy.data.objects)
        if file.endswith(".fbx"):
            bpy.ops.import_scene.fbx(filepath=file, anim_offset=0)
        elif file.endswith((".glb", ".gltf")):
            bpy.ops.import_scene.gltf(filepath=file)
        else:
            bpy.ops.wm.usd_import(filepath=file, set_frame_range=False)
        for obj in set(bpy.data.objects) - staged:
            obj.hide_render |= obj.type == "LIGHT"  # The stage has them.
        np.save(f"{file}.npy", render(own))
        made = set(bpy.data.objects) - staged
        Path(f"{file}.json").write_text(json.dumps({obj.name: _facts(obj) for obj in made}))
    os._exit(0)  # bpy can crash as it tidies up after an importer.


if __name__ == "__main__":
    main(*sys.argv[1:])
