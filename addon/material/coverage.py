"""Fits each layer's threshold, so that it covers the share that was asked for.

The mix's formula is worked out here at random places on the maps and on the objects.
"""

import bpy
import numpy as np

from . import faces, samples, sets, surface, wiring
from .nodes import covering, spaces
from .tree import Layer, Tree, find, layers_of

PLACES = 8192
MAX_OBJECTS = 64  # Of those that wear it, this many stand for all.
PATCH_TILES, PUDDLE_TILES = 0.3, 0.6
EDGES = (0.08, 3.0)  # At softness 0 and 1, in deviations of the height.
POOLS_FROM, MAX_POOLED = 0.3, 0.45


def fit(material: bpy.types.Material) -> None:
    base, layers = (
        material.matsmith,
        [each for each in layers_of(material)[1:] if sets.active(each)],
    )
    if not wiring.stages(material):
        return
    random = np.random.default_rng(0)
    below = random.choice(samples.grey(base, "height").ravel(), PLACES)
    for layer in layers:
        if node := find(layer, "mix"):
            below = _fit_layer(layer, node, below, random)
    if node := find(material, "wetness"):
        pooled = max(base.wetness - POOLS_FROM, 0) / (1 - POOLS_FROM) * MAX_POOLED
        deviation = max(below.std(), 0.01)
        depths = below - deviation * random.standard_normal(PLACES)
        level = np.quantile(depths, pooled) - (0 if pooled else deviation)
        _put(
            node,
            {"Level": level, "Deviation": deviation, "Patch Size": base.tile_size * PUDDLE_TILES},
        )


def threshold(field: np.ndarray, edge: float, amount: float) -> float:
    """At which a soft edge covers that share of the places."""
    low, high = field.min() - edge, field.max() + edge
    if not 0 < amount < 1:  # Past any value that was not drawn, too.
        return float(low - 100 if amount else high + 100)
    for _ in range(24):
        middle = (low + high) / 2
        low, high = (middle, high) if _cover(field, middle, edge).mean() > amount else (low, middle)
    return float(middle)


def _cover(field: np.ndarray, level: float, edge: float) -> np.ndarray:
    return ((field - level) / edge + 0.5).clip(0, 1)


def _fit_layer(
    layer: Layer, node: bpy.types.Node, below: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Returns the heights with the layer on."""
    base, mask = layer.id_data.matsmith, covering.MASKS[layer.mask]
    mean, deviation = below.mean(), max(below.std(), 0.01)
    own_mean, own_deviation = samples.heights(layer)
    relief = random.choice(samples.grey(layer, "height").ravel(), PLACES) - own_mean
    field = (below - mean) / deviation * mask.below + relief / own_deviation * mask.own
    field += random.standard_normal(PLACES) * mask.noise
    if mask.shape:
        field += _shapes(layer.id_data, layer.mask, random) * mask.shape
    edge = EDGES[0] + (EDGES[1] - EDGES[0]) * layer.softness
    # Paint raises the threshold where it is thin, which needs one that is within the field.
    amount = min(layer.amount, 0.999) if layer.mask == "paint" else layer.amount
    level = threshold(field, edge, amount)
    depths = [
        sets.record_of(sets.active(each).draft).depth * each.tile_size for each in (layer, base)
    ]
    depth = min(depths[0] / max(depths[1], 1e-9), 2 * deviation / own_deviation)
    Tree(layer).regroup("mix", covering.mix(layer.mask))
    values = {
        "Threshold": level,
        "Edge": edge,
        "Span": max(np.quantile(field, 0.999) + edge / 2 - level, 0),
        "Patch Size": base.tile_size * PATCH_TILES,
        "Heights": (mean, deviation, 0),
        "Layer Heights": (own_mean, own_deviation, depth),
    }
    _put(node, values)
    return below + (np.maximum(below, mean) + relief * depth - below) * _cover(field, level, edge)


def _put(node: bpy.types.Node, values: dict[str, object]) -> None:
    for name, value in values.items():
        node.inputs[name].default_value = value


def _shapes(material: bpy.types.Material, mask: str, random: np.random.Generator) -> np.ndarray:
    """How far random places on the material look up, or lie towards their object's base."""
    objects = surface.wearers(material)
    found = [_triangles(obj, material, mask) for obj in objects[:: len(objects) // MAX_OBJECTS + 1]]
    rows = np.concatenate([np.zeros((0, 4)), *found])
    if not rows[:, 3].sum():
        return random.uniform(-1, 1, PLACES)  # As on a ball.
    chosen = random.choice(len(rows), PLACES, p=rows[:, 3] / rows[:, 3].sum())
    return (rows[chosen, :3] * random.dirichlet((1, 1, 1), PLACES)).sum(axis=1)


def _triangles(obj: bpy.types.Object, material: bpy.types.Material, mask: str) -> np.ndarray:
    """For each one that wears the material: the mask's term at its corners, and its area."""
    with surface.evaluated_mesh(obj) as mesh:
        if mesh is None:
            return np.zeros((0, 4))
        slots = [n for n, each in enumerate(surface.slots_of(obj, mesh)) if each == material]
        ours = np.isin(faces.read(mesh.loop_triangles, "material_index", kind=np.int32), slots)
        corners = faces.read(mesh.loop_triangles, "vertices", 3, np.int32)[ours]
        points = faces.read(mesh.vertices, "co", 3)[corners] - obj.get(spaces.CENTRE, (0, 0, 0))
    axes = np.array(obj.matrix_world)[:3, :3]
    points = points @ axes.T
    normals = np.cross(*(points[:, 1:] - points[:, :1]).swapaxes(0, 1)) * np.sign(
        np.linalg.det(axes)
    )
    areas = np.linalg.norm(normals, axis=1)
    if mask == "top":
        return np.c_[np.repeat(normals[:, 2:] / areas[:, None].clip(1e-20), 3, axis=1), areas]
    reach = np.abs(axes[2]) @ obj.get(spaces.REACH, (0, 0, 0))
    return np.c_[
        (-points[..., 2] / reach).clip(-1, 1) if reach > 1e-3 else points[..., 2] * 0, areas
    ]
