"""Turns folders of materials, as the command line writes them, into assets."""

from pathlib import Path

import bpy

from matsmith.contract.errors import InputError
from matsmith.contract.record import MAPS, Record
from matsmith.contract.request import MapFiles

from . import assets, variants


def add_all(folder: Path) -> list[bpy.types.Material]:
    colours = [*folder.glob("*_basecolor.png"), *folder.glob("[!.]*/*_basecolor.png")]
    stems = sorted(str(file).removesuffix("_basecolor.png") for file in colours)
    if not (found := [stem for stem in stems if Path(f"{stem}.json").is_file()]):
        raise InputError(f"{folder} holds no materials from Matsmith.")
    return [_add(stem) for stem in found]


def _add(stem: str) -> bpy.types.Material:
    files = {role: Path(f"{stem}_{role}.png").read_bytes() for role in MAPS}
    preview = Path(f"{stem}_preview.png").read_bytes()
    record = Record.from_json(Path(f"{stem}.json").read_bytes())
    maps = MapFiles(record, files | {"thumbnail": preview})
    material = bpy.data.materials.new(Path(stem).name.replace("_", " "))
    variants.pick(material.matsmith, variants.add(material.matsmith, maps))
    assets.mark(material, preview)
    return material
