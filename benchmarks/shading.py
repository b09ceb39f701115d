"""What each of the node tree's options costs a Cycles render. Runs in the bpy wheel.

    python -m benchmarks.shading ZIP [OLD.blend]

It needs MATSMITH_WORKER, and an empty folder in BLENDER_USER_RESOURCES. OLD.blend, saved by another
version, gives the materials `plane` and `cube` to compare with. The cases take turns.
"""

import sys
import time
from typing import Any

import bpy

from buildlib import demo

ROUNDS, SIDE, SAMPLES = 3, 160, 8
# The mesh, the prompt, the settings, and the masks of the layers.
CASES: dict[str, tuple[str, str, dict[str, Any], tuple[str, ...]]] = {
    "Plain, by UVs": ("plane", "red brick wall", {}, ()),
    "Plain, on the default cube": ("cube", "red brick wall", {}, ()),
    "Box on a curved mesh": ("uv_sphere", "red brick wall", {"mapping": "box"}, ()),
    "Hide Repeat, courses": ("plane", "red brick wall", {"hide_repeat": True}, ()),
    "Hide Repeat, irregular": ("plane", "grey gravel", {"hide_repeat": True}, ()),
    "Wetness": ("plane", "red brick wall", {"wetness": 0.6}, ()),
    "One layer": ("plane", "red brick wall", {}, ("cavities",)),
    "Two layers, Hide Repeat, Box, curved": (
        "uv_sphere",
        "red brick wall",
        {"mapping": "box", "hide_repeat": True},
        ("base", "top"),
    ),
}


def add(mesh: str) -> Any:
    getattr(bpy.ops.mesh, f"primitive_{mesh}_add")()
    return bpy.context.object


def measure(old: str | None) -> None:
    bpy.ops.wm.read_homefile(use_empty=True)
    objects, scene = {}, bpy.context.scene
    for name, (mesh, prompt, settings, masks) in CASES.items():
        objects[name] = add(mesh)
        bpy.ops.matsmith.generate(prompt=prompt, model="starter")
        for mask in masks:
            bpy.ops.matsmith.add_layer(prompt="green moss", mask=mask, model="starter")
        for key, value in settings.items():
            setattr(objects[name].active_material.matsmith, key, value)
    for mesh in ("plane", "cube") if old else ():
        with bpy.data.libraries.load(old, link=True) as (_, wanted):
            wanted.materials = [mesh]
        objects[f"The other version's {mesh}"] = add(mesh)
        bpy.context.object.data.materials.append(wanted.materials[0])
    bpy.ops.object.light_add(type="SUN", rotation=(0.5, 0, 0))
    bpy.ops.object.camera_add(location=(0, 0, 3))
    scene.camera = bpy.context.object
    scene.camera.data.type, scene.camera.data.ortho_scale = "ORTHO", 1.4
    scene.render.engine, scene.render.threads_mode, scene.render.threads = "CYCLES", "FIXED", 1
    scene.render.resolution_x = scene.render.resolution_y = SIDE
    scene.cycles.samples, scene.cycles.use_denoising = SAMPLES, False
    seconds = dict.fromkeys(objects, float("inf"))
    for name in [*objects] * ROUNDS:
        for other, obj in objects.items():
            obj.hide_render = other != name
        start = time.process_time()
        bpy.ops.render.render()
        seconds[name] = min(seconds[name], time.process_time() - start)
    for name, taken in seconds.items():
        print(f"| {name} | {taken:.2f} s | {taken / next(iter(seconds.values())):.2f} |")


if __name__ == "__main__":
    demo.install(sys.argv[1])
    measure(sys.argv[2] if len(sys.argv) > 2 else None)
    bpy.ops.preferences.addon_disable(module=demo.ADDON)
