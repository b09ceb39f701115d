"""Judges an exported scene: in a Blender that has no add-on, and by the Khronos validator.

    python -m benchmarks.round_trip STAGE.blend FILE...

imports each file onto the stage, and leaves its renders in FILE.npy and its objects in FILE.blend.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import bpy
import numpy as np

ROOT = Path(__file__).parents[1]
VALIDATE = """
const fs = require("fs"), path = require("path"), [validator, file] = process.argv.slice(1);
const beside = async uri => fs.readFileSync(path.join(path.dirname(file), decodeURIComponent(uri)));
require(validator).validateBytes(fs.readFileSync(file), {externalResourceFunction: beside})
    .then(report => console.log(JSON.stringify(report.issues)));
"""


def validate(file: Path) -> dict[str, Any]:
    command = ["node", "-e", VALIDATE, os.environ["MATSMITH_GLTF_VALIDATOR"], str(file)]
    return dict(json.loads(subprocess.check_output(command)))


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


def read_back(stage: Path, *files: Path) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as profile:
        command = [sys.executable, "-m", "benchmarks.round_trip", *map(str, (stage, *files))]
        clean = os.environ | {"BLENDER_USER_RESOURCES": profile}
        subprocess.run(command, cwd=ROOT, env=clean, check=True, stdout=subprocess.DEVNULL)
    return [np.load(f"{file}.npy") for file in files]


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
        bpy.data.libraries.write(f"{file}.blend", set(bpy.data.objects) - staged)
    os._exit(0)  # bpy can crash as it tidies up after an importer.


if __name__ == "__main__":
    main(*sys.argv[1:])
