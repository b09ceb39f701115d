"""A material as the files that another program wants."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import cv2
import numpy as np

from matsmith.contract.adjustments import Adjustments
from matsmith.contract.names import safe_name
from matsmith.contract.presets import PRESETS, check_preset
from matsmith.maps.adjusting import adjusted, quarter_turns, turn
from matsmith.maps.export.documents import Tile
from matsmith.maps.export.layouts import LAYOUTS
from matsmith.maps.io.png import encode_png
from matsmith.maps.occlusion import ambient_occlusion
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import TextureSet

# Opacity between these is neither a hole nor solid. Unless this share of a tile is so, and not just
# on the holes' edges, engines get a cut-out, which needs no sorting.
TRANSLUCENT, MIN_TRANSLUCENT_SHARE = (0.1, 0.9), 0.02
ALPHA_NOTES = {
    "MASK": "The opacity cuts holes: clip it at 0.5, and show both sides.",
    "BLEND": "The opacity is translucent: blend it, and show both sides.",
}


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
    material = turn(adjusted(material, adjustments), turns or 0)
    width, height = (side * per_pixel for side in material.size)
    extras, textures = material.extras, layout.textures_with(material.extras)
    occlusion = extras.get("occlusion")
    if occlusion is None:
        occlusion = ambient_occlusion(material.height, depth / width)

    def encode(role: str) -> bytes:
        planes = [_channel(material, occlusion, each) for each in textures[role].split()]
        values = planes[0] if len(planes) == 1 else np.dstack(planes)
        return encode_png(values, 16 if role == "height" else 8)

    names = {role: f"{layout.prefix}{name}_{role}.png" for role in textures}
    with ThreadPoolExecutor() as pool:
        files = dict(zip(names.values(), pool.map(encode, names), strict=True))
    tile = Tile(name, names, width, height, depth, float(material.height.mean()))
    if "opacity" in extras:
        tile = replace(tile, alpha="MASK" if is_cut_out(extras["opacity"]) else "BLEND")
    if "emission" in extras:
        tile = replace(tile, emission=adjustments.emission_strength)
    if layout.document:
        suffix, write = layout.document
        files[f"{name}{suffix}"] = write(tile).encode()
    notes = [
        f"{name}, for {PRESETS[preset]}",
        f"One tile is {width:.4g} x {height:.4g} m.",
        f"Height 0 to 1 is {depth * 1000:.4g} mm, and the surface lies at {tile.midlevel:.3f}.",
        *(f"{names[role]}: {channels}" for role, channels in textures.items()),
        *([ALPHA_NOTES[tile.alpha]] if tile.alpha else []),
        *([f"The emission is sRGB, at strength {tile.emission:.4g}."] * ("emission" in extras)),
        layout.advice,
        *([f"Not in these files: {', '.join(lost)}."] if lost else []),
    ]
    files[f"{name}_{preset}.txt"] = "\n".join([*notes, ""]).encode()
    return Export(files, lost)


def is_cut_out(opacity: Map) -> bool:
    low, high = TRANSLUCENT
    between = ((opacity > low) & (opacity < high)).astype(np.uint8)
    edge = max(max(opacity.shape) // 512, 1) * 2 + 1  # An enlarged map has wider edges.
    return bool(cv2.erode(between, np.ones((edge, edge), np.uint8)).mean() < MIN_TRANSLUCENT_SHARE)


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
    return material.maps[name]
