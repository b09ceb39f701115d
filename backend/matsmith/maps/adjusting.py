"""Flattens adjustments into a material's pixels."""

from dataclasses import replace

import cv2
import numpy as np

from matsmith.contract.adjustments import Adjustments, Level, Levels, Tint
from matsmith.maps import surface
from matsmith.maps.colour import to_linear, to_srgb
from matsmith.maps.surface import BAND, Map
from matsmith.maps.texture_set import TextureSet


def apply_levels(material: TextureSet, levels: Levels) -> TextureSet:
    basecolor, normal = material.basecolor, material.normal
    if levels.basecolor != Tint():
        matrix = np.column_stack([levels.basecolor.scale, levels.basecolor.offset])
        basecolor = np.empty_like(basecolor)
        for top in range(0, len(basecolor), BAND):
            linear = to_linear(material.basecolor[top : top + BAND])
            basecolor[top : top + BAND] = to_srgb(np.asarray(cv2.transform(linear, matrix)))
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


def _level(values: Map, level: Level) -> Map:
    return values if level == Level() else (values * level.scale + level.offset).clip(0, 1)
