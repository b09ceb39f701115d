"""`blender --command matsmith PROMPT --out FILE.blend`."""

import argparse
import sys
from pathlib import Path

import bpy

from matsmith.contract.errors import InputError, MatsmithError
from matsmith.contract.recipe import DEFAULT_MODEL, QUALITY_STEPS, Recipe

from . import showcase

_handles: list[object] = []


def run(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="blender --command matsmith", description="Make a .blend with a material on a ball."
    )
    parser.add_argument("prompt")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.blend")
    parser.add_argument("--render", type=Path, metavar="FILE.png", help="also render it in Cycles")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="or starter, a folder or a hub id")
    parser.add_argument("--seed", type=int, default=Recipe.seed)
    parser.add_argument("--quality", choices=list(QUALITY_STEPS), default=Recipe.quality)
    parser.add_argument(
        "--negative", default=Recipe.negative, help="what to avoid, at full quality"
    )
    parser.add_argument("--set-up", action="store_true", help="download the generator if need be")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier files")
    try:
        _make(parser.parse_args(arguments))
    except (MatsmithError, RuntimeError, OSError) as error:  # Operators raise RuntimeError.
        print(f"matsmith: {str(error).removeprefix('Error: ').strip()}", file=sys.stderr)
        return 2
    return 0


def _make(options: argparse.Namespace) -> None:
    wanted = {name: getattr(options, name) for name in ("prompt", "seed", "quality", "negative")}
    Recipe(**wanted)  # Refuses bad settings before the scene is built.
    for file, suffix in ((options.out, ".blend"), (options.render, ".png")):
        if file and file.suffix.lower() != suffix:
            raise InputError(f"{file} must end in {suffix}.")
        if file and file.exists() and not options.overwrite:
            raise InputError(f"{file} already exists. Choose another name, or add --overwrite.")
    if options.set_up:
        bpy.ops.matsmith.set_up(model=options.model)
    ball = showcase.build()
    bpy.ops.matsmith.generate(model=options.model, **wanted)
    showcase.wrap(ball.active_material)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(options.out.resolve()), compress=True)
    if options.render:
        bpy.ops.render.render()
        options.render.parent.mkdir(parents=True, exist_ok=True)
        bpy.data.images["Render Result"].save_render(str(options.render.resolve()))


def register() -> None:
    _handles.append(bpy.utils.register_cli_command("matsmith", run))


def unregister() -> None:
    bpy.utils.unregister_cli_command(_handles.pop())
