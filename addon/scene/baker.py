"""Drives Cycles' baker, on one object at a time in a scene of its own."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import bpy
import numpy as np

from matsmith.contract.recipe import Size

from ..material import pixels
from ..material.faces import read
from . import meshes, probes
from .probes import PACKED, Probe

WINDOW = 2048  # A larger image is baked in parts, for memory and for progress.
MARGIN = 4  # Texels that an island's edge is repeated for, so that filtering finds no gap.
BAKED_UVS, READ = "matsmith_baked", "matsmith_read"
# Where in a texel it is read: the middle, or a rotated grid.
PATTERNS = {
    1: [(0.0, 0.0)],
    4: [(0.125, 0.375), (0.375, -0.125), (-0.125, -0.375), (-0.375, 0.125)],
}
LINEAR = pixels.to_linear(np.arange(256) / 255).astype(np.float32)
STEPS = 2**16 - 1  # Of linear light. The darkest level has twenty.
LEVEL_STARTS = pixels.to_linear(np.arange(0.5, 255) / 255) * STEPS
LEVELS = np.searchsorted(LEVEL_STARTS, np.arange(STEPS + 1)).astype(np.uint8)
# The variances, in square texels, of reading a texel's whole square and of a bilinear filter.
BOX_BLUR, TENT_BLUR = 1 / 12, 1 / 6
SAME_UV = 2e-4  # Tiles.


@dataclass(frozen=True)
class Maps:
    """Rows from the bottom up."""

    packed: np.ndarray
    """H x W x PACKED bytes."""
    emission: np.ndarray | None
    """H x W x scene linear RGB."""


class Baker:
    def __init__(self, on_texels: Callable[[float], None]) -> None:
        self._on_texels = on_texels
        self._echo = probes.corner_attribute()
        self._scene = scene = bpy.data.scenes.new("Baking")
        scene.frame_current, scene.render.engine = bpy.context.scene.frame_current, "CYCLES"
        cycles = scene.cycles
        cycles.samples, cycles.use_denoising, cycles.use_adaptive_sampling = 1, False, False

    def close(self) -> None:
        bpy.data.scenes.remove(self._scene)

    def corners(
        self, obj: bpy.types.Object, materials: list[bpy.types.Material | None]
    ) -> np.ndarray:
        """What each slot's material emits at each corner, in X and Y."""
        mesh = obj.data
        layer = mesh.color_attributes.new(READ, "FLOAT_COLOR", "CORNER")
        active, mesh.color_attributes.active_color = mesh.color_attributes.active_color_name, layer

        def emitted(worn: list[bpy.types.Material | None]) -> np.ndarray:
            meshes.set_materials(mesh, [each or self._echo for each in worn])
            self._bake(obj, target="VERTEX_COLORS")
            return read(mesh.attributes[READ].data, "color", 4)[:, :3].astype(float)

        with self._holding(obj):
            # Cycles reads a little inside each corner. Reading the result again shows by how much.
            first = emitted(materials)
            meshes.store(mesh, probes.CORNERS, "CORNER", first)
            values = (2 * first - emitted([None]))[:, :2]
        mesh.attributes.remove(mesh.attributes[READ])
        mesh.color_attributes.active_color_name = active
        # Corners that are meant to be one must be, or every face would be an island.
        vertices = read(mesh.loops, "vertex_index", kind=np.int32)
        for shift in (0.17, 0.67):
            cells = np.c_[vertices, np.floor(values / SAME_UV + shift)]
            _, firsts, same = np.unique(cells, axis=0, return_index=True, return_inverse=True)
            values = values[firsts][same.ravel()]
        return values

    def tile(self, probe: Probe, size: Size) -> Maps:
        mesh = bpy.data.meshes.new("Tile")
        corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
        mesh.from_pydata([(*corner, 0) for corner in corners], [], [range(4)])
        mesh.uv_layers.new().uv.foreach_set("vector", corners.astype(np.float32).ravel())
        for name, axis in ((probes.TANGENT, (1, 0, 0)), (probes.BITANGENT, (0, 1, 0))):
            meshes.store(mesh, name, "CORNER", np.tile(axis, (4, 1)))
        square = bpy.data.objects.new("Tile", mesh)
        maps = self.page(square, probe, corners * size, size, samples=1)
        bpy.data.meshes.remove(mesh)
        return maps

    def page(
        self, obj: bpy.types.Object, probe: Probe, texels: np.ndarray, size: Size, samples: int
    ) -> Maps:
        """`texels` places each corner, and is NaN for those of other pages."""
        (width, height), glows = size, probe.emission is not None
        packed = np.zeros((height, width, len(PACKED)), np.uint8)
        emission = np.zeros((height, width, 3 * glows), np.float32)
        covered = np.zeros((height, width), bool)
        with self._holding(obj):
            for x, y in itertools.product(range(0, width, WINDOW), range(0, height, WINDOW)):
                part = np.s_[y : y + WINDOW, x : x + WINDOW]
                rows, columns = covered[part].shape
                means, covered[part] = self._window(
                    obj, probe, texels - (x, y), (columns, rows), samples
                )
                packed[part] = means[..., : len(PACKED)] + 0.5
                packed[part][..., :3] = LEVELS[(means[..., :3] * STEPS + 0.5).astype(np.uint16)]
                emission[part] = means[..., len(PACKED) :]
        _fill_gaps([packed, emission] if glows else [packed], covered)
        return Maps(packed, emission if glows else None)

    def _window(
        self, obj: bpy.types.Object, probe: Probe, texels: np.ndarray, size: Size, samples: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each texel's mean, with its colour in linear light, and whether any face is there."""
        image = bpy.data.images.new("Baked", *size, float_buffer=True, is_data=True)
        sums = np.zeros((size[1], size[0], len(PACKED) + 3 * bool(probe.emission)), np.float32)
        counts = np.zeros(sums.shape[:2], np.float32)
        for offset in PATTERNS[samples]:
            uvs = np.nan_to_num((texels + offset) / size, nan=-1)
            meshes.store(obj.data, BAKED_UVS, "CORNER", uvs)
            baked = self._into(image, obj, probe.packed)
            found = baked[..., 1] > 0  # The rest is black. No normal has both X and Y at -1.
            levels = probes.unpack(baked)
            colour = LINEAR.take(levels[..., :3])
            sums[..., :3] += colour
            sums[..., 3 : len(PACKED)] += levels[..., 3:]
            if probe.emission:
                sums[..., len(PACKED) :] += self._into(image, obj, probe.emission)
            counts += found
            self._on_texels(float(found.sum()))
        bpy.data.images.remove(image)
        obj.data.attributes.remove(obj.data.attributes[BAKED_UVS])
        return sums / counts.clip(1)[..., None], counts > 0

    def _into(
        self, image: bpy.types.Image, obj: bpy.types.Object, material: bpy.types.Material
    ) -> np.ndarray:
        nodes = material.node_tree.nodes
        nodes.active = target = nodes.new("ShaderNodeTexImage")
        target.image = image
        meshes.set_materials(obj.data, [material])
        self._bake(obj, uv_layer=BAKED_UVS, margin=0, use_clear=True)
        nodes.remove(target)
        return pixels.raw(image)[..., :3]

    @contextmanager
    def _holding(self, obj: bpy.types.Object) -> Iterator[None]:
        self._scene.collection.objects.link(obj)
        obj.is_holdout = obj.is_shadow_catcher = False
        yield
        self._scene.collection.objects.unlink(obj)

    def _bake(self, obj: bpy.types.Object, **options: object) -> None:
        layer = self._scene.view_layers[0]
        with bpy.context.temp_override(
            scene=self._scene, view_layer=layer, active_object=obj, selected_objects=[obj]
        ):
            bpy.ops.object.bake(type="EMIT", **options)


def prefilter(maps: Maps, samples: int) -> None:
    """Sharpens a page by as much as its sampling and an engine's bilinear filter will blur it.

    Metal, alpha and occlusion stay as they are, as an overshoot there would show as a rim.
    """
    share = np.float32((TENT_BLUR + BOX_BLUR * (samples > 1)) / 2)
    for number in range(PACKED.index("metallic")):
        plane = maps.packed[..., number].astype(np.float32)
        for axis in (0, 1):
            plane += share * (2 * plane - np.roll(plane, 1, axis) - np.roll(plane, -1, axis))
        maps.packed[..., number] = plane.clip(0, 255) + 0.5


def _fill_gaps(images: list[np.ndarray], covered: np.ndarray) -> None:
    """With the nearest texel, and further out with the median, which suits distant mipmaps."""
    if covered.all() or not covered.any():
        return
    for image in images:
        own = image[covered]
        image[~covered] = np.median(own[:: len(own) // 10**5 + 1], axis=0)
    for _, axis, step in itertools.product(range(MARGIN), (0, 1), (-1, 1)):
        places = list(np.nonzero(np.roll(covered, step, axis) & ~covered))
        origins = places.copy()
        origins[axis] = (places[axis] - step) % covered.shape[axis]
        for image in images:
            image[*places] = image[*origins]
        covered[*places] = True
