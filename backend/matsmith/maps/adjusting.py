"""Flattens adjustments into a material's pixels."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from matsmith.contract.adjustments import Adjustments, Level, Levels, Tint, levels
from matsmith.contract.parts import COLOUR, DARK, Parts, find_parts, places
from matsmith.maps import surface
from matsmith.maps.colour import to_linear, to_srgb
from matsmith.maps.surface import BAND, Map
from matsmith.maps.texture_set import TextureSet


def adjusted(material: TextureSet, adjustments: Adjustments) -> TextureSet:
    """With all but the rotation flattened in."""
    parts = parts_of(material, adjustments.joint_spread) if adjustments.by_part else None
    return apply_levels(material, levels(adjustments, material.statistics, parts))


def parts_of(material: TextureSet, spread: float = 0.0) -> Parts:
    width, height = material.size
    sample = _features(material, np.ix_(places(height), places(width)))
    return find_parts(sample.reshape(-1, sample.shape[2]).T.tolist(), spread)


def joint_mask(material: TextureSet, parts: Parts, rows: slice = slice(None)) -> Map:
    """1 on the joints and 0 on the faces."""
    features = _features(material, rows)
    colour = features[..., COLOUR] + DARK
    veto = colour @ np.array(parts.veto, np.float32) / colour.sum(axis=2)
    score = features @ np.array(parts.weights, np.float32) + np.float32(parts.bias)
    scale, offset = parts.bottom
    depth = features[..., 0] * scale + offset
    most = np.maximum(veto, depth)
    return np.minimum(score, most).clip(0, 1)


def apply_levels(material: TextureSet, levels: Levels) -> TextureSet:
    basecolor, normal = material.basecolor, material.normal
    if levels.basecolor != Tint() or levels.parts:
        basecolor = np.empty_like(basecolor)
        for top in range(0, len(basecolor), BAND):
            rows = slice(top, top + BAND)
            linear = to_linear(material.basecolor[rows])
            tinted = _tint(linear, levels.basecolor)
            if levels.parts:
                joints = joint_mask(material, levels.parts, rows)[..., None]
                tinted += (_tint(linear, levels.joints) - tinted) * joints
            basecolor[rows] = to_srgb(tinted)
    if levels.slope != 1:
        right, up = surface.slopes(normal * 2 - 1)
        normal = surface.normals_from_slopes(right * levels.slope, up * levels.slope) * 0.5 + 0.5
    return replace(
        material,
        basecolor=basecolor,
        normal=normal,
        roughness=_level(material.roughness, levels.roughness),
        metallic=_level(material.metallic, levels.metallic),
        fitted_depth=material.depth,
        fitted_statistics=None,
    )


def quarter_turns(adjustments: Adjustments) -> int | None:
    """`None` for any other angle, at which turned pixels would no longer tile."""
    turns = adjustments.rotation / 90
    return round(turns) % 4 if abs(turns - round(turns)) < 1e-4 else None


def turn(material: TextureSet, turns: int) -> TextureSet:
    """Anticlockwise by quarter turns, the normals' directions included."""
    for _ in range(turns):
        width, height = material.size
        maps = {role: np.rot90(values) for role, values in material.maps.items()}
        x, y, z = np.moveaxis(maps["normal"], 2, 0)
        maps["normal"] = np.dstack([1 - y, x, z])
        material = replace(material, fitted_depth=material.depth * width / height).with_maps(maps)
    return material


def _features(material: TextureSet, where: Any) -> Map:
    """Those that tell joints from faces, along the last axis."""
    tilt = np.square(material.normal[where][..., :2] * 2 - 1).sum(axis=2)
    colour = to_linear(material.basecolor[where])
    return np.dstack([material.height[where], colour, material.roughness[where], tilt])


def _tint(linear: Map, tint: Tint) -> Map:
    return np.asarray(cv2.transform(linear, np.column_stack([tint.scale, tint.offset]))).clip(0, 1)


def _level(values: Map, level: Level) -> Map:
    return values if level == Level() else (values * level.scale + level.offset).clip(0, 1)
