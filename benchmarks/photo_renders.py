"""Photographs sets with Cycles, for benchmarks.photo. Runs in the bpy wheel, on a folder of .npz.

The mesh has a vertex for each pixel, moved by the set's height. It is shaded with the set's normals
in place of its own, so the relief counts once. A flat matte surface comes out in its own colour.
"""

import math
import sys
from pathlib import Path
from typing import Any

import bpy
import numpy as np

SAMPLES = {"sun": 16, "sky": 32}
SUN_SHARE = 0.8
RIM = 0.1  # Of the neighbouring tiles, which cast shadows into this one.


def add_surface(maps: Any) -> None:
    side = len(maps["relief"])
    steps = np.arange(-int(side * RIM), side + int(side * RIM))
    rows, columns = np.meshgrid(steps, steps, indexing="ij")
    at = rows.ravel() % side, columns.ravel() % side
    x, y = (columns.ravel() + 0.5) / side - 0.5, 0.5 - (rows.ravel() + 0.5) / side
    first = np.arange(rows.size).reshape(rows.shape)[:-1, :-1].ravel()
    faces = first[:, None] + [0, len(steps), len(steps) + 1, 1]
    mesh = bpy.data.meshes.new("Surface")
    mesh.from_pydata(np.column_stack([x, y, maps["relief"][at]]).tolist(), [], faces.tolist())
    material = bpy.data.materials.new("Surface")
    material.use_nodes = True
    tree = material.node_tree
    for name in ("Base Color", "Normal", "Roughness", "Metallic"):
        values = np.broadcast_to(np.atleast_3d(maps[name]), (side, side, 3))[at]
        attribute = mesh.attributes.new(name, "FLOAT_VECTOR", "POINT")
        attribute.data.foreach_set("vector", values.ravel())
        node = tree.nodes.new("ShaderNodeAttribute")
        node.attribute_name = name
        tree.links.new(node.outputs["Vector"], tree.nodes["Principled BSDF"].inputs[name])
    mesh.materials.append(material)
    bpy.context.collection.objects.link(bpy.data.objects.new("Surface", mesh))


def photograph(file: Path) -> None:
    bpy.ops.wm.read_homefile(use_empty=True)
    maps, scene = dict(np.load(file)), bpy.context.scene
    add_surface(maps)
    bpy.ops.object.camera_add(location=(0, 0, 2))
    scene.camera = bpy.context.object
    scene.camera.data.type, scene.camera.data.ortho_scale = "ORTHO", 1
    direction, elevation = maps["sun"]
    bpy.ops.object.light_add(
        type="SUN", rotation=(math.pi / 2 - elevation, 0, direction + math.pi / 2)
    )
    sun = bpy.context.object.data
    scene.world = bpy.data.worlds.new("Sky")
    scene.render.engine, scene.view_settings.view_transform = "CYCLES", "Standard"
    scene.render.resolution_x = scene.render.resolution_y = len(maps["relief"])
    scene.render.threads_mode, scene.render.threads = "FIXED", 1
    scene.render.use_persistent_data, scene.render.dither_intensity = True, 0
    scene.cycles.use_denoising, scene.cycles.filter_width = False, 1
    for light, share in (("sun", SUN_SHARE), ("sky", 0)):
        sun.energy = share * math.pi / math.sin(elevation)
        scene.world.color = (1 - share,) * 3
        scene.cycles.samples = SAMPLES[light]
        scene.render.filepath = str(file.with_name(f"{file.stem}-{light}.png"))
        bpy.ops.render.render(write_still=True)


if __name__ == "__main__":
    for each in sorted(Path(sys.argv[1]).resolve().glob("*.npz")):
        if not each.with_name(f"{each.stem}-sky.png").exists():
            photograph(each)
