"""Builds a courtyard, dresses it through Matsmith's public operators, and renders two pictures.

    blender --background --python examples/courtyard.py -- OUT_FOLDER [--model starter]

No mesh has UVs. The add-on must be installed and set up.
"""

import argparse
import math
import sys
from pathlib import Path
from typing import Any

import bpy
from mathutils import Matrix, Vector

Point = tuple[float, float, float]

# The camera's place, what it looks at, and its lens.
SHOTS = {
    "wide": ((-6.6, -5.2, 1.55), (1.2, 4.0, 1.75), 24),
    "close": ((0.55, 3.55, 0.75), (-0.2, 5, 0.5), 32),
}
BOX_FACES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]


def add(name: str, points: list[Point], faces: list[Any], place: Matrix | None = None) -> Any:
    obj = bpy.data.objects.new(name, bpy.data.meshes.new(name))
    obj.data.from_pydata(points, [], faces)
    obj.matrix_world = place or Matrix()
    bpy.context.scene.collection.objects.link(obj)
    return obj


def box(name: str, low: Point, high: Point) -> Any:
    xs, ys, zs = zip(low, high, strict=True)
    return add(name, [(x, y, z) for x in xs for y in ys for z in zs], BOX_FACES)


def arcade(place: Matrix, bays: int, width: float = 2.6, height: float = 3.5) -> Any:
    """A wall along X that faces -Y, with a round arch in each bay."""
    radius, spring, depth = 0.85, 1.75, 0.45
    turns = (math.pi * (1 - step / 14) for step in range(15))
    arch = [(radius * math.cos(turn), spring + radius * math.sin(turn)) for turn in turns]
    outline = [(0.0, 0.0)]
    for bay in range(bays):
        opening = [(-radius, 0.0), *arch, (radius, 0.0)]
        outline += [((bay + 0.5) * width + x, z) for x, z in opening]
    outline += [(bays * width, 0), (bays * width, height), (0, height)]
    count = len(outline)
    sides = [(n, n + count, (n + 1) % count + count, (n + 1) % count) for n in range(count)]
    points = [(x, y, z) for y in (0, depth) for x, z in outline]
    return add("Arcade", points, [range(count), range(2 * count - 1, count - 1, -1), *sides], place)


def hip_roof(low: Point, high: Point) -> Any:
    (x0, y0, z0), (x1, y1, z1) = low, high
    half = min(x1 - x0, y1 - y0) / 2
    ridge = [(x0 + half, y0 + half, z1), (x1 - half, y1 - half, z1)]
    points = [(x0, y0, z0), (x1, y0, z0), (x1, y1, z0), (x0, y1, z0), *ridge]
    along_x = [(0, 1, 5, 4), (1, 2, 5), (2, 3, 4, 5), (3, 0, 4)]
    along_y = [(0, 1, 4), (1, 2, 5, 4), (2, 3, 5), (3, 0, 4, 5)]
    return add("Roof", points, [*(along_x if x1 - x0 > y1 - y0 else along_y), (3, 2, 1, 0)])


def basin(x: float, y: float) -> Any:
    profile = [(1.25, 0), (1.25, 0.12), (1.1, 0.12), (1.1, 0.5), (1.17, 0.5), (1.17, 0.62)]
    profile += [(0.88, 0.62), (0.88, 0.1)]
    turns = [math.tau * step / 8 for step in range(8)]
    points = [(r * math.cos(turn), r * math.sin(turn), z) for r, z in profile for turn in turns]
    rings = range(0, len(points) - 8, 8)
    faces = [
        (n + k, n + (k + 1) % 8, n + (k + 1) % 8 + 8, n + k + 8) for n in rings for k in range(8)
    ]
    return add("Basin", points, faces, Matrix.Translation((x, y, 0)))


def dress(objects: list[Any], prompt: str, seed: int, model: str, **settings: object) -> Any:
    bpy.context.view_layer.objects.active = objects[0]
    bpy.ops.matsmith.generate(prompt=prompt, seed=seed, model=model)
    material = objects[0].active_material
    for obj in objects[1:]:
        obj.data.materials.append(material)
    for name, value in ({"mapping": "world", "hide_repeat": True} | settings).items():
        setattr(material.matsmith, name, value)
    return material.matsmith


def build(model: str, size: int) -> None:
    ops = bpy.ops.matsmith
    bpy.data.batch_remove(list(bpy.data.objects))

    def moss(base: Any, mask: str, amount: float) -> None:
        ops.add_layer(prompt="green moss", seed=0, mask=mask, amount=amount, model=model)
        layer = base.layers[-1]
        layer.tile_size, layer.use_colour, layer.colour = 0.7, True, (0.05, 0.075, 0.015)

    east = Matrix.Translation((5, 5, 0)) @ Matrix.Rotation(-math.pi / 2, 4, "Z")
    walls = [arcade(Matrix.Translation((-8, 5, 0)), 5), arcade(east, 4)]
    walls.append(box("Corner", (5, 5, 0), (5.45, 5.45, 3.5)))
    moss(
        dress(
            walls,
            "old red brick wall",
            2,
            model,
            tile_size=0.75,
            use_colour=True,
            colour=(0.23, 0.095, 0.055),
            variation=0.45,
        ),
        "base",
        0.13,
    )

    floor = add("Floor", [(-15, -15, 0), (15, -15, 0), (15, 15, 0), (-15, 15, 0)], [range(4)])
    paving = dress(
        [floor],
        "grey cobblestone pavement",
        0,
        model,
        tile_size=1.7,
        use_colour=True,
        colour=(0.17, 0.15, 0.12),
        variation=0.4,
    )
    moss(paving, "cavities", 0.16)
    paving.wetness = 0.5

    plaster = [
        box("North", (-8, 7.4, 0), (7.8, 7.8, 3.5)),
        box("East", (7.4, -5.4, 0), (7.8, 7.4, 3.5)),
    ]
    plaster.append(box("Tower", (4.6, 5.8, 3.5), (8.2, 9.4, 7.2)))
    dress(
        plaster,
        "rough plaster wall",
        0,
        model,
        use_colour=True,
        colour=(0.62, 0.5, 0.34),
        variation=0.35,
    )

    roofs = [
        hip_roof((-8.4, 4.6, 3.62), (8.2, 8.2, 5)),
        hip_roof((4.6, -5.8, 3.62), (8.2, 8.19, 5)),
    ]
    roofs.append(hip_roof((4.2, 5.4, 7.2), (8.6, 9.8, 8.7)))
    dress(
        roofs,
        "terracotta roof tiles",
        0,
        model,
        tile_size=1.5,
        use_colour=True,
        colour=(0.17, 0.065, 0.03),
        variation=0.5,
    )

    stone = [basin(-0.6, 0.6), box("Cornice", (-8.1, 4.85, 3.45), (5.5, 5.5, 3.62))]
    stone.append(box("Cornice", (4.85, -5.5, 3.45), (5.5, 4.85, 3.62)))
    moss(
        dress(
            stone,
            "rough grey stone",
            0,
            model,
            tile_size=1.0,
            use_colour=True,
            colour=(0.3, 0.26, 0.2),
        ),
        "noise",
        0.15,
    )

    doors = [box("Door", (x, 7.32, 0), (x + 1.2, 7.4, 2.2)) for x in (-3.6, 1.6)]
    doors += [box("Shutter", (x, 5.74, 5.6), (x + 0.6, 5.8, 6.7)) for x in (5.3, 6.9)]
    doors += [box("Shutter", (4.54, y, 5.6), (4.6, y + 0.6, 6.7)) for y in (6.5, 8.1)]
    dress(doors, "old wooden planks", 0, model, tile_size=1.2, rotation=math.pi / 2)
    if size:
        for obj in (walls[0], floor, plaster[0], stone[0]):
            bpy.context.view_layer.objects.active = obj
            ops.bake(size=size)


def light() -> None:
    scene = bpy.context.scene
    sun = bpy.data.objects.new("Sun", bpy.data.lights.new("Sun", "SUN"))
    sun.data.energy, sun.data.color, sun.data.angle = 6.5, (1, 0.86, 0.68), 0.02
    sun.rotation_euler = Vector((0.75, -0.8, 0.6)).to_track_quat("Z", "Y").to_euler()
    scene.collection.objects.link(sun)
    scene.world = bpy.data.worlds.new("Sky")
    if scene.world.node_tree is None:
        scene.world.use_nodes = True
    tree = scene.world.node_tree
    kinds = ("TexCoord", "SeparateXYZ", "ValToRGB")
    direction, parts, sky = (tree.nodes.new(f"ShaderNode{kind}") for kind in kinds)
    horizon, above = sky.color_ramp.elements
    horizon.color, above.color, above.position = (0.9, 0.95, 1, 1), (0.14, 0.33, 0.85, 1), 0.5
    tree.links.new(direction.outputs["Generated"], parts.inputs[0])
    tree.links.new(parts.outputs["Z"], sky.inputs[0])
    tree.links.new(sky.outputs["Color"], tree.nodes["Background"].inputs["Color"])
    scene.view_settings.look = "AgX - Medium High Contrast"


def shoot(folder: Path, width: int, samples: int) -> None:
    scene = bpy.context.scene
    scene.render.engine, scene.cycles.samples, scene.cycles.max_bounces = "CYCLES", samples, 3
    scene.cycles.use_denoising = sys.modules["_cycles"].with_openimagedenoise
    scene.cycles.denoising_prefilter = "FAST"
    scene.render.resolution_x, scene.render.resolution_y = width, width * 9 // 16
    scene.render.image_settings.file_format, scene.render.image_settings.quality = "JPEG", 88
    for name, (place, target, lens) in SHOTS.items():
        scene.camera = bpy.data.objects.new(name, bpy.data.cameras.new(name))
        scene.collection.objects.link(scene.camera)
        scene.camera.location, scene.camera.data.lens = place, lens
        scene.camera.rotation_euler = (
            (Vector(place) - Vector(target)).to_track_quat("Z", "Y").to_euler()
        )
        scene.render.filepath = str(folder / f"courtyard-{name}.jpg")
        bpy.ops.render.render(write_still=True)
    scene.render.filepath = "//"


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="courtyard.py")
    parser.add_argument("out", type=Path, help="a folder for the .blend and the pictures")
    parser.add_argument("--model", default="starter")
    parser.add_argument("--bake", type=int, default=2048, help="a size, or 0 to keep the drafts")
    parser.add_argument("--width", type=int, default=1120, help="of the pictures")
    parser.add_argument("--samples", type=int, default=6)
    options = parser.parse_args(arguments)
    if (file := options.out.resolve() / "courtyard.blend").exists():
        parser.error(f"{file} already exists. Choose another folder.")
    file.parent.mkdir(parents=True, exist_ok=True)
    build(options.model, options.bake)
    light()
    shoot(file.parent, options.width, options.samples)
    bpy.ops.wm.save_as_mainfile(filepath=str(file), compress=True)


if __name__ == "__main__":
    main(sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else [])
