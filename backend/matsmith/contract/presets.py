"""The targets of an export."""

from typing import Literal

from matsmith.contract.errors import InputError

Preset = Literal["gltf", "unreal", "unity-hdrp", "unity-urp", "godot", "materialx"]
# A .blend stores a preset by its place here, so new ones go last.
PRESETS: dict[Preset, str] = {
    "gltf": "glTF",
    "unreal": "Unreal",
    "unity-hdrp": "Unity HDRP",
    "unity-urp": "Unity URP",
    "godot": "Godot 4",
    "materialx": "MaterialX",
}


def check_preset(name: str) -> Preset:
    for preset in PRESETS:
        if preset == name:
            return preset
    raise InputError(f"There is no preset {name!r}. The presets are {', '.join(PRESETS)}.")
