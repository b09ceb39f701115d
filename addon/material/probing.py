"""Which place in a layer's tile each pixel of a view shows.

Cycles renders the coordinates that the material's own nodes give, so this holds under every
mapping, with Hide Repeat, and on any object that can wear a material.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix

from matsmith.contract.errors import InputError

from . import pixels, surface, wiring
from .nodes.graph import Graph, group, release
from .nodes.placing import VECTORS
from .tree import Layer, find

MARK = "matsmith_probe"  # A custom property of the scene that is rendered.
BLUE = 77.125  # Tells the layer from whatever else glows.
SENSOR = 36


def tile_coordinates(
    layer: Layer, view: Matrix, projection: Matrix, size: tuple[int, int]
) -> np.ndarray:
    """H x W x 2 in 0..1, from the bottom row up, and NaN where the material is not seen."""
    file = Path(bpy.app.tempdir, "matsmith-probe.exr")
    had_result = any(image.type == "RENDER_RESULT" for image in bpy.data.images)
    with ExitStack() as temporary:
        scene = bpy.data.scenes.new(".Matsmith probe")
        temporary.callback(bpy.data.scenes.remove, scene)
        _set_up(scene, file, size)
        camera = bpy.data.cameras.new(scene.name)
        temporary.callback(bpy.data.cameras.remove, camera)
        scene.camera = bpy.data.objects.new(scene.name, camera)
        _aim(scene.camera, view, projection, size[1] / size[0])
        for obj in surface.wearers(layer.id_data):
            if obj.visible_get():
                scene.collection.objects.link(obj)
        with _glowing(layer):
            bpy.ops.render.render(write_still=True, scene=scene.name)
        temporary.callback(file.unlink)
        image = bpy.data.images.load(str(file))
        temporary.callback(bpy.data.images.remove, image)
        image.colorspace_settings.is_data = True
        values = pixels.raw(image)
    if not had_result:
        bpy.data.batch_remove([i for i in bpy.data.images if i.type == "RENDER_RESULT"])
    return np.where(np.abs(values[..., 2:3] - BLUE) < 0.01, values[..., :2] % 1, np.nan)


def _set_up(scene: bpy.types.Scene, file: Path, size: tuple[int, int]) -> None:
    if not hasattr(scene, "cycles"):
        raise InputError("Painting on the object needs Cycles. Enable it under Add-ons.")
    scene[MARK], scene.frame_current = True, bpy.context.scene.frame_current
    render, cycles = scene.render, scene.cycles
    render.engine, render.filepath = "CYCLES", str(file)
    render.resolution_x, render.resolution_y = size
    render.image_settings.file_format, render.image_settings.color_depth = "OPEN_EXR", "32"
    render.image_settings.exr_codec = "NONE"
    # One sample, in the pixel's middle: the mean of two coordinates is neither's place.
    cycles.samples, cycles.filter_width, cycles.max_bounces = 1, 0.01, 0
    cycles.use_denoising = cycles.use_light_tree = False


def _aim(obj: bpy.types.Object, view: Matrix, projection: Matrix, aspect: float) -> None:
    """Give a camera a viewport's two matrices."""
    camera, (across, up, depth, last) = obj.data, projection
    camera.sensor_fit, camera.sensor_width = "HORIZONTAL", SENSOR
    if last[2]:
        camera.lens, back, shift = across[0] * SENSOR / 2, 0, (across[2], up[2])
        camera.clip_start, camera.clip_end = (depth[3] / (depth[2] + side) for side in (-1, 1))
    else:  # An orthographic viewport also sees what is behind it.
        near, far = ((depth[3] + side) / depth[2] for side in (1, -1))
        camera.type, camera.ortho_scale = "ORTHO", 2 / across[0]
        camera.clip_end, back, shift = far - near, -near, (-across[3], -up[3])
    camera.shift_x, camera.shift_y = shift[0] / 2, shift[1] / 2 * aspect
    obj.matrix_world = view.inverted() @ Matrix.Translation((0, 0, back))


@group("Probe")
def _probe(graph: Graph) -> None:
    """Where the maps are read in several places and blended, the one that counts most."""
    first, second, third = (graph.input(name, "Vector") for name in VECTORS)
    a, b, c = graph.input("Weights", "Vector").xyz()
    x, y, _ = first.towards(second, b > a).towards(third, c > a.max(b)).xyz()
    colour = graph.vector(x.do("FRACT"), y.do("FRACT"), BLUE)
    graph.output("Shader", graph.node("ShaderNodeEmission", colour)[0], "Shader")


@contextmanager
def _glowing(layer: Layer) -> Iterator[None]:
    """Through an output of its own, so that no link of the material's is touched."""
    placement, texture = find(layer, "placement"), wiring.texture(layer, "basecolor")
    if not (placement and texture and texture.inputs["Vector"].is_linked):
        raise InputError("The base color has no coordinates. Click a variant to mend its nodes.")
    tree = layer.id_data.node_tree
    active = [node for node in tree.nodes if getattr(node, "is_active_output", False)]
    probe, output = (tree.nodes.new(f"ShaderNode{kind}") for kind in ("Group", "OutputMaterial"))
    probe.node_tree = probe_group = _probe()
    try:
        tree.links.new(texture.inputs["Vector"].links[0].from_socket, probe.inputs[0])
        for name in (*VECTORS[1:], "Weights"):
            tree.links.new(placement.outputs[name], probe.inputs[name])
        tree.links.new(probe.outputs[0], output.inputs["Surface"])
        output.target, output.is_active_output = "CYCLES", True
        yield
    finally:
        for node in (probe, output):
            tree.nodes.remove(node)
        for node in active:
            node.is_active_output = True
        release(probe_group)
        wiring.hide_unlinked(placement.outputs)
