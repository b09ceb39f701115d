"""The one reader of texture sets: ours, and those of the libraries."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from matsmith.contract.errors import InputError
from matsmith.contract.record import ALL_MAPS, EXTRAS, Record
from matsmith.contract.set_files import gather_set, photo_name, record_name
from matsmith.contract.set_names import choose
from matsmith.maps import conventions, surface
from matsmith.maps.enlarging import without_terraces
from matsmith.maps.io.unpacking import flip_green, unpack
from matsmith.maps.photos import decode_photo
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import TextureSet

DEFAULT_ROUGHNESS = 0.5
SAME_MIDLEVEL = 2e-5  # Above the rounding of a 16-bit height.
# A height alone has no scale. It gets this RMS slope, but no more than this depth in tile widths.
USUAL_SLOPE, MAX_DEPTH = 0.3, 0.03
NO_EFFECT = {"opacity": 1, "occlusion": 1, "emission": 0}
LABELS = {role: role.capitalize() for role in ALL_MAPS} | {"basecolor": "Base colour"}


@dataclass(frozen=True)
class Reading:
    name: str
    maps: TextureSet
    report: list[str]
    """A line for each map that says where it came from, and one for the pictures left out."""


def read_material(path: Path) -> TextureSet:
    return read_set(gather_set(path)).maps


def read_set(files: Mapping[str, bytes]) -> Reading:
    """From what `gather_set` gives."""
    choice = choose("The set", files, [name for name, data in files.items() if data])
    if choice is None:
        raise InputError("The set has no base colour map.")
    beside = record_name(choice.files["basecolor"])
    text, photo = files.get(beside), files.get(photo_name(beside))
    record = Record.from_json(text) if text else None
    maps: dict[str, Map] = {}
    sources: dict[str, str] = {}
    for kind, name in choice.files.items():  # A map of its own comes before a packed one.
        if not (kind.startswith("normal") and "normal" in maps):
            for role, values in unpack(kind, name, files[name]).items():
                if role not in maps:
                    maps[role], sources[role] = values, name
    _settle(maps, sources)
    notes = {"normal": "DirectX"} if sources.get("normal") == choice.files.get("normal_dx") else {}
    if "normal" in maps and sources["normal"] == choice.files.get("normal") and not record:
        directx = conventions.is_directx(maps["normal"], maps.get("height"))
        notes["normal"] = f"{'DirectX' if directx else 'OpenGL'}, by its slopes"
        if directx is None:
            directx = choice.name.startswith("t ")  # Unreal's prefix for a texture.
            notes["normal"] = f"taken for {'DirectX' if directx else 'OpenGL'}"
        if directx:
            maps["normal"] = flip_green(maps["normal"])
    made = _assemble(maps, record)
    # Files get edited, so the record's figures are not taken on trust.
    same_height = record and abs(made.midlevel - record.midlevel) < SAME_MIDLEVEL
    depth = made.fitted_depth if same_height else None
    made = replace(made, fitted_statistics=None, fitted_depth=depth)
    made = replace(made, photo=decode_photo(photo)) if photo else made
    unused = sorted({*choice.files.values(), *choice.left_out} - {*sources.values()})
    return Reading(choice.name, made, _report(sources, notes, unused))


def decode_maps(files: dict[str, tuple[str, bytes]], record: Record | None) -> TextureSet:
    """Named image files by role, at the size of the largest, with missing maps filled in."""
    return _assemble({role: unpack(role, *file)[role] for role, file in files.items()}, record)


def _settle(maps: dict[str, Map], sources: dict[str, str]) -> None:
    """Let what can stand in for a missing map do so, and drop what has no use or no effect."""
    if (
        "depth" in maps
        and "normal" in maps
        and conventions.is_inverted(maps["depth"], maps["normal"])
    ):
        maps["depth"] = 1 - maps["depth"]
    # Normals say more of the height than a bump map does.
    stand_ins = {"alpha": "opacity", "depth": "height"} | (
        {} if "normal" in maps else {"bump": "height"}
    )
    for other, role in stand_ins.items():
        if other in maps and role not in maps:
            maps[role], sources[role] = maps[other], sources[other]
    for role in list(maps):
        idle = role in NO_EFFECT and np.abs(maps[role] - NO_EFFECT[role]).max() < 1.5 / 255
        if idle or role not in ALL_MAPS:
            del maps[role], sources[role]


def _assemble(maps: dict[str, Map], record: Record | None) -> TextureSet:
    rows, columns = max((values.shape[:2] for values in maps.values()), key=math.prod)
    maps = {role: resize(values, columns, rows) for role, values in maps.items()}

    def constant(value: float, *channels: int) -> Map:
        return np.full((rows, columns, *channels), value, np.float32)

    if "normal" not in maps:
        maps["normal"] = (
            _normals_of(maps["height"], record) if "height" in maps else constant(0.5, 2)
        )
    normal = surface.complete_normal_map(maps["normal"])
    if "height" not in maps:
        maps["height"] = surface.stretch(surface.integrate(normal * 2 - 1))
    return TextureSet(
        basecolor=maps["basecolor"],
        normal=normal,
        height=maps["height"],
        roughness=maps["roughness"] if "roughness" in maps else constant(DEFAULT_ROUGHNESS),
        metallic=maps["metallic"] if "metallic" in maps else constant(0),
        recipe=record.recipe if record else None,
        fitted_depth=record.depth if record else None,
        fitted_statistics=record.statistics if record else None,
        extras={role: maps[role] for role in EXTRAS if role in maps},
    )


def _normals_of(height: Map, record: Record | None) -> Map:
    right, up = surface.gradient(without_terraces(height))
    slope = float(np.sqrt((right * right + up * up).mean()))
    depth = record.depth if record else min(USUAL_SLOPE / (slope + 1e-9), MAX_DEPTH)
    return surface.normals_from_slopes(right * depth, up * depth)[..., :2] * 0.5 + 0.5


def _report(sources: dict[str, str], notes: dict[str, str], unused: list[str]) -> list[str]:
    missing = {
        "normal": "made from the height" if "height" in sources else "none, so flat",
        "height": "made from the normals" if "normal" in sources else "none, so flat",
        "roughness": f"none, so {DEFAULT_ROUGHNESS}",
        "metallic": "none, so 0",
    }
    found = {r: name + (f" ({notes[r]})" if r in notes else "") for r, name in sources.items()}
    told = missing | found
    lines = [f"{label}: {told[role]}" for role, label in LABELS.items() if role in told]
    return lines + ([f"Left out: {', '.join(unused)}"] if unused else [])
