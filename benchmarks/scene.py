"""How like the original an exported scene is, by Export Scene and by Blender's own exporters.

    python -m benchmarks.scene ZIP SCENE.blend OUT_FOLDER

It runs in the bpy wheel, with Node.js and Chromium. The scene is seen from each of its cameras.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

PROFILE = tempfile.TemporaryDirectory(prefix="matsmith-profile-")
os.environ["BLENDER_USER_RESOURCES"] = PROFILE.name

import bpy  # noqa: E402
import numpy as np  # noqa: E402
from mathutils import Vector  # noqa: E402
from PIL import Image  # noqa: E402

from benchmarks import gltf, round_trip  # noqa: E402
from buildlib import demo  # noqa: E402
from buildlib.environments import node_modules  # noqa: E402

SUFFIXES = (".glb", ".fbx", ".usdc")
SUN, SUN_STRENGTH = (-0.5, -0.7, 0.5), 3.0  # For three.js: behind the courtyard's cameras.
SUPERSAMPLING = 4


def shrink(pictures: np.ndarray, factor: int) -> np.ndarray:
    count, height, width, _ = pictures.shape
    blocks = pictures.reshape(count, height // factor, factor, width // factor, factor, 3)
    return np.asarray(blocks.mean(axis=(2, 4)))


def compare(original: np.ndarray, rows: dict[str, np.ndarray], sheet: Path) -> None:
    """At the rendered size, and at half of it."""
    for name, seen in rows.items():
        for factor in (1, 2):
            ours, theirs = shrink(seen, factor), shrink(original, factor)
            views = zip(round_trip.cameras(), map(round_trip.error, ours, theirs), strict=True)
            each = ", ".join(f"{camera.name} {error:.2%}" for camera, error in views)
            print(f"{name}, {ours.shape[2]} px: {round_trip.error(ours, theirs):.2%} ({each})")
    linear = np.vstack([np.hstack(list(each[:, ::-1])) for each in (original, *rows.values())])
    Image.fromarray((linear.clip(0, 1) ** (1 / 2.2) * 255).astype(np.uint8)).save(sheet)


def light_as_three_does() -> None:
    """One sun that casts no shadow, no sky, and pixels that are plain squares."""
    scene = bpy.context.scene
    bpy.data.batch_remove([obj for obj in scene.objects if obj.type == "LIGHT"])
    for obj in scene.objects:
        obj.visible_shadow = False
    sun = bpy.data.objects.new("Sun", bpy.data.lights.new("Sun", "SUN"))
    sun.data.energy, sun.data.angle = SUN_STRENGTH, 0
    sun.rotation_euler = Vector(SUN).to_track_quat("Z", "Y").to_euler()
    scene.collection.objects.link(sun)
    scene.world, scene.cycles.pixel_filter_type = None, "BOX"


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks.scene")
    parser.add_argument("zip", help="the built add-on")
    parser.add_argument("blend", type=Path)
    parser.add_argument("out", type=Path, help="a new folder, for the exports and the pictures")
    parser.add_argument("--density", type=int, default=0, help="texels a metre")
    parser.add_argument("--width", type=int, default=192, help="a multiple of 32")
    parser.add_argument("--samples", type=int, default=32)
    parser.add_argument("--chromium", default="chromium")
    options = parser.parse_args()
    out, width, height = options.out.resolve(), options.width, options.width * 9 // 16
    out.mkdir(parents=True)
    modules = node_modules(out)
    demo.install(options.zip)
    bpy.ops.wm.open_mainfile(filepath=str(options.blend.resolve()))
    round_trip.set_up(width, height, options.samples, bounces=0)
    bpy.ops.object.select_all(action="SELECT")

    ours, plain = ([out / f"{name}{each}" for each in SUFFIXES] for name in ("matsmith", "plain"))
    for file in ours:
        start = time.perf_counter()
        bpy.ops.matsmith.export_scene(filepath=str(file), density=options.density)
        print(f"{file.name}: {time.perf_counter() - start:.0f} s")
    issues = gltf.validate(ours[0], modules / "gltf-validator")
    print(f"Khronos validator: {issues['numErrors']} errors, {issues['numWarnings']} warnings")

    round_trip.save_stage(out / "stage.blend")
    original = round_trip.render(round_trip.cameras())
    light_as_three_does()
    bpy.context.scene.cycles.samples = SUPERSAMPLING**2
    shadowless = round_trip.render(round_trip.cameras())
    np.savez(out / "original.npz", original=original, shadowless=shadowless)
    for file in reversed(plain):
        round_trip.export_plainly(file)

    seen = round_trip.read_back(out / "stage.blend", *ours, *plain)
    rows = {file.name: each for file, each in zip(ours + plain, seen, strict=True)}
    compare(original, rows, out / "cycles.png")
    size, rows = (width * SUPERSAMPLING, height * SUPERSAMPLING), {}
    for file in (ours[0], plain[0]):
        shown = gltf.show_in_three(file, size, SUN, SUN_STRENGTH, options.chromium)
        rows[f"{file.name} in three.js"] = shrink(shown, SUPERSAMPLING)
    compare(shadowless, rows, out / "three.png")


if __name__ == "__main__":
    main()
    PROFILE.cleanup()
    sys.stdout.flush()
    os._exit(0)  # bpy can crash as it tidies up after an exporter.
