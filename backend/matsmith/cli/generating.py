"""`matsmith generate`."""

from pathlib import Path
from typing import Annotated

import typer
from tqdm import tqdm

from matsmith.cli.options import (
    Detail,
    Device,
    Grain,
    Model,
    Out,
    Overwrite,
    Precision,
    Refiner,
    Surface,
    progress_bar,
    say,
)
from matsmith.contract.models import DEFAULT_MODEL
from matsmith.contract.patterns import PATTERNS
from matsmith.contract.recipe import Recipe, parse_size
from matsmith.directions import Directions


def generate(
    out: Out,
    prompt: Annotated[str, typer.Argument(help='Such as "red brick wall".')] = Recipe.prompt,
    image: Annotated[Path | None, typer.Option(help="A photo whose look to follow.")] = None,
    match: Annotated[bool, typer.Option("--match", help="Make the photo itself tile.")] = False,
    corners: Annotated[
        str | None,
        typer.Option(
            metavar="X,Y,X,Y,X,Y,X,Y",
            help="Of what to match, in pixels, clockwise from the top left. Default: found.",
        ),
    ] = None,
    like: Annotated[Path | None, typer.Option(help="A material to make more of.")] = None,
    restyle: Annotated[Path | None, typer.Option(help="A material whose layout to keep.")] = None,
    strength: Annotated[
        float | None,
        typer.Option(help="Of --match, --like or --restyle, from 0 to 1. Default: 0.5."),
    ] = None,
    pattern: Annotated[
        str | None, typer.Option(help=f"{', '.join(PATTERNS)}, or a sketch's file.")
    ] = None,
    rows: Annotated[int | None, typer.Option(help="Units down one tile.")] = None,
    columns: Annotated[int | None, typer.Option(help="Units across one tile.")] = None,
    joint: Annotated[
        float | None, typer.Option(help="Its width, as a share of a unit's shorter side.")
    ] = None,
    redraw: Annotated[Path | None, typer.Option(help="A material to redraw a region of.")] = None,
    mix: Annotated[str | None, typer.Option(help="A second prompt.")] = None,
    amount: Annotated[
        float | None, typer.Option(help="Of the second prompt, from 0 to 1. Default: 0.5.")
    ] = None,
    mask: Annotated[
        Path | None, typer.Option(help="White is redrawn, or has the second prompt.")
    ] = None,
    model: Model = DEFAULT_MODEL,
    seed: int = Recipe.seed,
    variants: Annotated[int, typer.Option(help="How many seeds, each in a subfolder.")] = 1,
    size: Annotated[
        str | None, typer.Option(help="2048 or 1024x512. Default: the model's.")
    ] = None,
    quality: Annotated[str, typer.Option(help="draft, fine or full.")] = Recipe.quality,
    steps: Annotated[int | None, typer.Option(help="Default: set by the quality.")] = None,
    guidance: Annotated[float | None, typer.Option(help="Default: the model's.")] = None,
    negative: Annotated[
        str, typer.Option(help="What to avoid, at full quality.")
    ] = Recipe.negative,
    detail: Detail = None,
    refiner: Refiner = None,
    surface: Surface = None,
    grain: Grain = None,
    device: Device = None,
    precision: Precision = None,
    name: Annotated[str | None, typer.Option(help="Of the files. Default: the prompt.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Make a material from a prompt, a photo or another material."""
    from matsmith.maps.io.writing import plan_folders

    directions = Directions(
        image=image,
        match=match,
        corners=corners,
        like=like,
        restyle=restyle,
        redraw=redraw,
        strength=strength,
        pattern=pattern,
        rows=rows,
        columns=columns,
        joint=joint,
        mix=mix,
        amount=amount,
        mask=mask,
    )
    settings = {
        "prompt": prompt,
        "seed": seed,
        "quality": quality,
        "size": None if size is None else parse_size(size),
        "steps": steps,
        "guidance": guidance,
        "negative": negative,
        "detail": detail,
        "refiner": refiner,
        "surface": surface,
        "grain": grain,
    }
    reading: list[str] = []
    recipe, sources = directions.read(directions.recipe(settings, "--"), reading.append)
    name = name or recipe.prompt.strip() or directions.name
    folders = plan_folders(out, name, recipe.variants(variants), overwrite=overwrite)
    say(*reading)

    from matsmith.engine.engine import Engine

    with progress_bar() as progress:
        made = Engine(model, device, precision).run(recipe, sources, variants, progress=progress)
        for material, folder in zip(made, folders, strict=True):
            tqdm.write(str(material.save(folder, name, overwrite=overwrite)))
