"""`matsmith export`."""

from typing import Annotated, cast

import typer

from matsmith.cli.options import (
    Out,
    Overwrite,
    TextureSet,
    say,
)
from matsmith.contract.adjustments import Adjustments, Metal, parse_colour
from matsmith.contract.presets import PRESETS, check_preset
from matsmith.directions import name_of


def export(
    folder: TextureSet,
    preset: Annotated[str, typer.Option(help=f"{', '.join(PRESETS)}.")],
    out: Out,
    colour: Annotated[
        str | None, typer.Option("--colour", "--color", help="The mean to move to, as #e6e6e3.")
    ] = None,
    face_colour: Annotated[
        str | None, typer.Option("--face-colour", "--face-color", help="Of the faces alone.")
    ] = None,
    joint_colour: Annotated[
        str | None, typer.Option("--joint-colour", "--joint-color", help="Of the joints alone.")
    ] = None,
    joint_spread: Annotated[
        float, typer.Option(help="From -1 to 1: counts less or more of the relief as joints.")
    ] = Adjustments.joint_spread,
    roughness: Annotated[
        tuple[float, float] | None, typer.Option(help="The lowest and the highest.")
    ] = None,
    metal: Annotated[str, typer.Option(help="generated, off or on.")] = Adjustments.metal,
    normal_strength: float = Adjustments.normal_strength,
    tile_size: Annotated[float, typer.Option(help="In metres.")] = Adjustments.tile_size,
    rotation: Annotated[float, typer.Option(help="Degrees, anticlockwise.")] = Adjustments.rotation,
    depth: Annotated[float | None, typer.Option(help="In metres. Default: fitted.")] = None,
    name: Annotated[str | None, typer.Option(help="Of the files. Default: as the source.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a material for a game engine or a renderer, with adjustments flattened in."""
    from matsmith.maps.material import Material

    adjustments = Adjustments(
        parse_colour(colour) if colour else None,
        roughness,
        cast(Metal, metal),
        normal_strength,
        tile_size,
        rotation,
        depth,
        parse_colour(face_colour) if face_colour else None,
        parse_colour(joint_colour) if joint_colour else None,
        joint_spread,
    )
    check_preset(preset)
    reading: list[str] = []
    material = Material.load(folder, reading.append)
    name = name or (material.recipe and material.recipe.prompt) or name_of(folder)
    *_, notes = material.export(out, preset, name, adjustments=adjustments, overwrite=overwrite)
    say(*reading)
    print(notes.read_text("utf-8"), end="")
