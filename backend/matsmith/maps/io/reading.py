"""The one reader of PBR folders: ours, ambientCG's, Poly Haven's and Substance's."""

import math
import re
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from matsmith.contract.errors import InputError
from matsmith.contract.limits import MAX_SIDE
from matsmith.contract.record import Record
from matsmith.maps import surface
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import TextureSet, from_pixels

SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp"}
ROLES = {
    "basecolor": "basecolor basecolour albedo diffuse diff color colour col",
    "normal": "normal normalgl normalopengl norgl nor nrm",
    "normal_dx": "normaldx normaldirectx nordx",
    "height": "height displacement disp",
    "roughness": "roughness rough",
    "gloss": "glossiness gloss",
    "metallic": "metallic metalness metal",
    "other": "preview ao ambientocclusion arm orm opacity emission emissive spec specular bump",
}
ROLE_OF_WORD = {word: role for role, words in ROLES.items() for word in words.split()}
DEFAULT_ROUGHNESS = 0.5
SAME_MIDLEVEL = 2e-5  # Above the rounding of a 16-bit height.


def classify(file: Path) -> tuple[str, str] | None:
    """The name of the set that a file belongs to, and its role in it.

    The last telling word decides, as sets have names like `rough_metal_diff_4k`.
    """
    words = re.findall(r"[^\W\d_]+|\d+", file.stem.casefold())
    for end in range(len(words), 0, -1):
        for start in (max(end - 2, 0), end - 1):
            if role := ROLE_OF_WORD.get("".join(words[start:end])):
                return " ".join(words[:start]), role
    return None


def find_maps(folder: Path) -> dict[str, Path]:
    """The file for each role. Empty when the folder holds no base colour."""
    sets: dict[str, dict[str, list[Path]]] = {}
    for file in sorted(folder.iterdir()):
        visible = file.suffix.lower() in SUFFIXES and not file.name.startswith(".")
        if visible and (found := classify(file)):
            sets.setdefault(found[0], {}).setdefault(found[1], []).append(file)
    coloured = [roles for roles in sets.values() if "basecolor" in roles]
    # A lone picture such as `Metal022.png` or `brick_color_chart.png` is not a set.
    whole = [roles for roles in coloured if len(roles) > 1] or coloured
    if not whole:
        return {}
    colours = [file for roles in whole for file in roles["basecolor"]]
    if len(colours) > 1:
        names = ", ".join(file.name for file in colours)
        raise InputError(f"{folder} holds more than one base colour ({names}); keep one set there.")
    return {role: files[0] for role, files in whole[0].items()}


def read_material(folder: Path) -> TextureSet:
    """Read a folder of maps, with the record beside them if they are ours."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    files = find_maps(folder)
    if not files:
        raise InputError(f"{folder} holds no base colour map, such as NAME_basecolor.png.")
    beside = folder / f"{files['basecolor'].stem.removesuffix('_basecolor')}.json"
    ours = beside.exists() and b'"midlevel"' in beside.read_bytes()
    record = Record.from_json(beside.read_bytes()) if ours else None
    files.pop("other", None)
    named = {role: (str(file), file.read_bytes()) for role, file in files.items()}
    maps = decode_maps(named, record)
    # Files get edited, so the record's figures are not taken on trust.
    same_height = record and abs(maps.midlevel - record.midlevel) < SAME_MIDLEVEL
    return replace(
        maps, fitted_statistics=None, fitted_depth=maps.fitted_depth if same_height else None
    )


def decode_map(name: str, data: bytes, *, colour: bool) -> Map:
    """An image as 0..1 floats, at the depth it was saved with."""
    flags = cv2.IMREAD_ANYDEPTH | (cv2.IMREAD_COLOR_RGB if colour else cv2.IMREAD_GRAYSCALE)
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags) if data else None
    if pixels is None:
        raise InputError(f"{name} is not a readable image.")
    if max(pixels.shape[:2]) > MAX_SIDE:
        raise InputError(f"{name} is over {MAX_SIDE} pixels a side.")
    if pixels.dtype.kind == "u":
        return from_pixels(pixels)
    values = np.nan_to_num(pixels.astype(np.float32))
    # A float height may be in any unit.
    return (
        values
        if 0 <= values.min() <= values.max() <= 1
        else values.clip(0, 1)
        if colour
        else surface.stretch(values)
    )


def decode_maps(files: dict[str, tuple[str, bytes]], record: Record | None) -> TextureSet:
    """Named image files by role, at the size of the largest, with missing maps filled in."""
    decoded = {
        role: decode_map(*file, colour=role in ("basecolor", "normal", "normal_dx"))
        for role, file in files.items()
    }
    rows, columns = max((values.shape[:2] for values in decoded.values()), key=math.prod)

    def read(role: str) -> Map:
        return resize(decoded[role], columns, rows)

    if "normal" in files:
        xy = read("normal")[..., :2]
    elif "normal_dx" in files:
        xy = np.abs(np.array([0, 1], np.float32) - read("normal_dx")[..., :2])
    else:
        xy = np.full((rows, columns, 2), 0.5, np.float32)
    normal = surface.complete_normal_map(xy)
    if "roughness" in files:
        roughness = read("roughness")
    elif "gloss" in files:
        roughness = 1 - read("gloss")
    else:
        roughness = np.full((rows, columns), DEFAULT_ROUGHNESS, np.float32)
    return TextureSet(
        basecolor=read("basecolor"),
        normal=normal,
        height=read("height")
        if "height" in files
        else surface.stretch(surface.integrate(normal * 2 - 1)),
        roughness=roughness,
        metallic=read("metallic") if "metallic" in files else np.zeros_like(roughness),
        recipe=record.recipe if record else None,
        fitted_depth=record.depth if record else None,
        fitted_statistics=record.statistics if record else None,
    )
