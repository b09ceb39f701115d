"""A lit scene that shows a material off: a ball dense enough to displace."""

import math

import bpy

from . import versions
from .material.tree import find

# position, watts, size
LIGHTS = (((-3.5, -3.0, 4.0), 620, 2.0), ((4.0, 2.0, 2.5), 320, 2.5), ((3.5, -4.0, 0.5), 70, 4.0))
BALL_TILES = (4, 2, 1)


def build() -> bpy.types.Object:
    """Replace the scene's objects with the showcase. Returns the ball, which is active."""
    scene = bpy.context.scene
    bpy.data.batch_remove(list(scene.objects))
    for position, watts, size in LIGHTS:
        light = bpy.data.lights.new("Light", "AREA")
        light.energy, light.size = watts, size
        _aim(light, position)
    scene.camera = _aim(bpy.data.cameras.new("Camera"), (0, -5.6, 0.9))
    close_up = _aim(bpy.data.cameras.new("Close-up"), (-0.3, -1.6, 0.3))  # A 4K bake at about 100%.
    scene.camera.data.lens = close_up.data.lens = 85
    scene.world = bpy.data.worlds.new("Studio")
    versions.enable_nodes(scene.world)
    for node in scene.world.node_tree.nodes:
        if node.type == "BACKGROUND":
            node.inputs["Color"].default_value = (0.12, 0.125, 0.135, 1)
    scene.render.engine = "CYCLES"
    scene.render.resolution_x = scene.render.resolution_y = 640
    scene.cycles.samples, scene.cycles.use_denoising = 24, versions.can_denoise()
    scene.cycles.denoising_prefilter = "FAST"

    bpy.ops.mesh.primitive_uv_sphere_add(segments=128, ring_count=64, rotation=(0, 0, math.pi))
    ball = bpy.context.object
    ball.name = "Ball"
    ball.data.shade_smooth()
    subdivision = ball.modifiers.new("Subdivision", "SUBSURF")
    subdivision.levels, subdivision.render_levels = 1, 2
    return ball


def wrap(material: bpy.types.Material) -> None:
    """Whole tiles around the ball, so that it has no seam."""
    material.matsmith.tile_size = 2 * math.pi / BALL_TILES[0]
    material.matsmith.mapping = "plain"
    if mapping := find(material, "mapping"):
        mapping.inputs["Scale"].default_value = BALL_TILES


def _aim(data: bpy.types.ID, position: tuple[float, float, float]) -> bpy.types.Object:
    obj = bpy.data.objects.new(data.name, data)
    obj.location = position
    obj.rotation_euler = obj.location.to_track_quat("Z", "Y").to_euler()
    bpy.context.scene.collection.objects.link(obj)
    return obj
