"""`blender --command matsmith PROMPT --out FILE.blend`."""

import argparse
import sys
from pathlib import Path

import bpy

from matsmith.contract.errors import InputError, MatsmithError
from matsmith.contract.models import DEFAULT_MODEL, Quality
from matsmith.contract.recipe import Recipe

from . import showcase
from .material import library, sets
from .ui import requests

_handles: list[object] = []


def run(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="blender --command matsmith", description="Make a .blend with a material on a ball."
    )
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("prompt", nargs="?")
    source.add_argument(
        "--library", type=Path, metavar="DIR", help="make assets of a batch instead"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.blend")
    parser.add_argument("--render", type=Path, metavar="FILE.png", help="also render it in Cycles")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="or starter, a folder or a hub id")
    parser.add_argument("--seed", type=int, default=Recipe.seed)
    parser.add_argument(
        "--quality", choices=[each.value for each in Quality], default=Recipe.quality
    )
    parser.add_argument(
        "--negative", default=Recipe.negative, help="what to avoid, at full quality"
    )
    parser.add_argument("--bake", type=int, metavar="SIZE", help="also bake it, such as at 4096")
    parser.add_argument("--set-up", action="store_true", help="download the generator if need be")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier files")
    try:
        _make(parser.parse_args(arguments))
    except (MatsmithError, RuntimeError, OSError) as error:  # Operators raise RuntimeError.
        print(f"matsmith: {str(error).removeprefix('Error: ').strip()}", file=sys.stderr)
        return 2
    return 0


def _make(options: argparse.Namespace) -> None:
    for file, suffix in ((options.out, ".blend"), (options.render, ".png")):
        if file and file.suffix.lower() != suffix:
            raise InputError(f"{file} must end in {suffix}.")
        if file and file.exists() and not options.overwrite:
            raise InputError(f"{file} already exists. Choose another name, or add --overwrite.")
    if options.library:
        if options.render or options.bake is not None:
            raise InputError("A library takes neither --render nor --bake.")
        bpy.data.batch_remove([*bpy.data.objects, *bpy.data.materials])
        materials = library.add_all(options.library)
        for material in materials:
            if sets.record_of((variant := sets.active(material.matsmith)).draft).recipe:
                requests.recall(material.matsmith, variant)
        print(f"{len(materials)} assets")
        _save(options.out)
        return
    wanted = {name: getattr(options, name) for name in ("prompt", "seed", "quality", "negative")}
    Recipe(**wanted)  # Refuses bad settings before the scene is built.
    if options.set_up:
        bpy.ops.matsmith.set_up(model=options.model)
    ball = showcase.build()
    bpy.ops.matsmith.generate(model=options.model, **wanted)
    if options.bake is not None:
        bpy.ops.matsmith.bake(size=options.bake)
    showcase.wrap(ball.active_material)
    _save(options.out)
    if options.render:
        bpy.ops.render.render()
        options.render.parent.mkdir(parents=True, exist_ok=True)
        bpy.data.images["Render Result"].save_render(str(options.render.resolve()))


def _save(file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(file.resolve()), compress=True)


def register() -> None:
    _handles.append(bpy.utils.register_cli_command("matsmith", run))


def unregister() -> None:
    bpy.utils.unregister_cli_command(_handles.pop())
