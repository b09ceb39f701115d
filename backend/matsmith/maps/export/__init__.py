"""A material as the files that another program wants."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from matsmith.contract.adjustments import Adjustments, levels
from matsmith.contract.names import safe_name
from matsmith.contract.presets import PRESETS, check_preset
from matsmith.maps.adjusting import apply_levels, quarter_turns, turn
from matsmith.maps.export.documents import Tile
from matsmith.maps.export.layouts import LAYOUTS
from matsmith.maps.io.png import encode_png
from matsmith.maps.occlusion import ambient_occlusion
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import TextureSet


@dataclass(frozen=True)
class Export:
    files: dict[str, bytes]
    left_behind: list[str]
    """What the files do not carry."""


def export(
    material: TextureSet,
    preset: str,
    name: str,
    adjustments: Adjustments,
    left_behind: Sequence[str] = (),
) -> Export:
    """`left_behind` names what else the caller's version of the material has, for the notes."""
    preset, name, lost = check_preset(preset), safe_name(name), list(left_behind)
    layout, turns = LAYOUTS[preset], quarter_turns(adjustments)
    if turns is None:
        lost.append(f"the rotation of {adjustments.rotation:.4g} degrees")
    if "height" not in layout.textures:
        lost.append("the height map")
    per_pixel = adjustments.tile_size / material.size[0]
    depth = adjustments.depth
    if depth is None:
        depth = material.depth * adjustments.tile_size
    material = turn(apply_levels(material, levels(adjustments, material.statistics)), turns or 0)
    width, height = (side * per_pixel for side in material.size)
    occlusion = ambient_occlusion(material.height, depth / width)

    def encode(role: str) -> bytes:
        planes = [_channel(material, occlusion, each) for each in layout.textures[role].split()]
        values = planes[0] if len(planes) == 1 else np.dstack(planes)
        return encode_png(values, 16 if role == "height" else 8)

    names = {role: f"{layout.prefix}{name}_{role}.png" for role in layout.textures}
    with ThreadPoolExecutor() as pool:
        files = dict(zip(names.values(), pool.map(encode, names), strict=True))
    tile = Tile(name, names, width, height, depth, float(material.height.mean()))
    if layout.document:
        suffix, write = layout.document
        files[f"{name}{suffix}"] = write(tile).encode()
    notes = [
        f"{name}, for {PRESETS[preset]}",
        f"One tile is {width:.4g} x {height:.4g} m.",
        f"Height 0 to 1 is {depth * 1000:.4g} mm, and the surface lies at {tile.midlevel:.3f}.",
        *(f"{names[role]}: {channels}" for role, channels in layout.textures.items()),
        layout.advice,
        *([f"Not in these files: {', '.join(lost)}."] if lost else []),
    ]
    files[f"{name}_{preset}.txt"] = "\n".join([*notes, ""]).encode()
    return Export(files, lost)


def _channel(material: TextureSet, occlusion: Map, name: str) -> Map:
    match name:
        case "occlusion":
            return occlusion
        case "smoothness":
            return 1 - material.roughness
        case "normal(OpenGL)":
            return material.normal
        case "normal(DirectX)":
            return np.abs(np.array([0, 1, 0], np.float32) - material.normal)
        case "white":
            return np.ones_like(occlusion)
    return getattr(material, name)
