"""The maps that one file holds: its channels, their range and their colour space."""

import cv2
import numpy as np

from matsmith.maps import surface
from matsmith.maps.colour import to_srgb
from matsmith.maps.io.pictures import decode_picture
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import from_pixels

PACKED = {
    "orm": ("occlusion", "roughness", "metallic"),
    "rma": ("roughness", "metallic", "occlusion"),
    "mra": ("metallic", "roughness", "occlusion"),
    "ord": ("occlusion", "roughness", "height"),
    "metallic_roughness": (None, "roughness", "metallic"),
    "metallic_smoothness": ("metallic", None, None, "gloss"),
    "mask": ("metallic", "occlusion", None, "gloss"),
}
HEIGHTS = ("height", "depth", "bump")
OVERSHOOT = 0.02  # Of a float height in 0..1 that has been filtered or compressed.


def unpack(kind: str, name: str, data: bytes) -> dict[str, Map]:
    """Maps in 0..1 by role, for a kind in `set_names.WORDS`. A colour's alpha is its `alpha`."""
    pixels = decode_picture(name, data)
    is_float = pixels.dtype.kind != "u"
    values = np.nan_to_num(pixels.astype(np.float32)) if is_float else from_pixels(pixels)
    count = values.shape[2]
    if kind == "mask" and _is_grey(values):  # Unity's has four maps, and Poliigon's is an opacity.
        kind = "opacity"
    if kind in PACKED:
        planes = np.moveaxis(values.repeat(3, axis=2) if count == 1 else values, 2, 0)
        if kind == "mask" and count < 4:
            return {}
        return _plain({r: x.clip(0, 1) for r, x in zip(PACKED[kind], planes, strict=False) if r})
    if kind in ("basecolor", "emission") or kind.startswith("normal"):
        vectors = values.repeat(3, axis=2) if count == 1 else values[..., :3]
        if kind.startswith("normal"):
            return {"normal": _normal(kind, vectors, is_float=is_float)}
        if is_float:  # Linear, and a light may be brighter than 1.
            vectors = to_srgb(vectors / (max(vectors.max(), 1) if kind == "emission" else 1))
        alpha = {"alpha": values[..., 3].clip(0, 1)} if (kind, count) == ("basecolor", 4) else {}
        return {kind: np.ascontiguousarray(vectors), **alpha}
    grey = values[..., 0] if _is_grey(values) else cv2.cvtColor(values, cv2.COLOR_RGB2GRAY)
    plane: Map = np.asarray(grey, np.float32)
    if kind in HEIGHTS and not -OVERSHOOT <= plane.min() <= plane.max() <= 1 + OVERSHOOT:
        plane = surface.stretch(plane)  # A float height may be in any unit.
    return _plain({kind: plane.clip(0, 1)})


def _plain(maps: dict[str, Map]) -> dict[str, Map]:
    if "gloss" in maps:
        maps["roughness"] = 1 - maps.pop("gloss")
    return maps


def _normal(kind: str, vectors: Map, *, is_float: bool) -> Map:
    """Red and green."""
    xy = vectors[..., :2]
    if is_float:
        xy = (xy * 0.5 + 0.5 if xy.mean() < 0.25 else xy).clip(0, 1)
    return flip_green(xy) if kind == "normal_dx" else xy


def flip_green(xy: Map) -> Map:
    return np.abs(np.array([0, 1], np.float32) - xy)


def _is_grey(values: Map) -> bool:
    some = values[::7, ::7]
    return bool((some[..., :3] == some[..., :1]).all() and (some[..., 3:] == 1).all())
