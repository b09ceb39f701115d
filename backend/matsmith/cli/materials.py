"""The commands that make and hand on materials."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, cast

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
)
from matsmith.contract.adjustments import Adjustments, Metal, parse_colour
from matsmith.contract.errors import InputError
from matsmith.contract.files import read_photo
from matsmith.contract.models import DEFAULT_MODEL, Origin
from matsmith.contract.models import Model as Recorded
from matsmith.contract.presets import PRESETS, check_preset
from matsmith.contract.recipe import Recipe, Role, check_size, parse_size, refining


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
        float | None, typer.Option(help="How far those three may move, from 0 to 1. Default: 0.5.")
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
    from matsmith.maps.material import Material

    asked = {"match": match, "vary": like, "restyle": restyle}
    operations = [operation for operation, given in asked.items() if given]
    if len(operations) > 1:
        raise InputError("Give only one of --match, --like and --restyle.")
    if corners is not None and not match:
        raise InputError("--corners needs --match.")
    photo = read_photo(image) if image else None
    parent = Material.load(source) if (source := like or restyle) else None
    given = {Role.PHOTO: photo, Role.PARENT: parent}
    sources = {role: source for role, source in given.items() if source is not None}
    if like and parent and parent.recipe:
        prompt = prompt or parent.recipe.prompt
    recipe = Recipe(
        prompt=prompt,
        seed=seed,
        quality=quality,
        size=None if size is None else parse_size(size),
        steps=steps,
        guidance=guidance,
        negative=negative,
        detail=detail,
        refiner=refiner,
        surface=surface,
        grain=grain,
        inputs=dict.fromkeys(sources),
        operation=operations[0] if operations else Recipe.operation,
        parameters={} if corners is None else {"corners": corners},
        strength=strength,
    )
    name = name or prompt.strip() or (image.stem if image else "")
    folders = plan_folders(out, name, recipe.variants(variants), overwrite=overwrite)

    from matsmith.engine.engine import Engine

    with progress_bar() as progress:
        made = Engine(model, device, precision).run(recipe, sources, variants, progress=progress)
        for material, folder in zip(made, folders, strict=True):
            tqdm.write(str(material.save(folder, name, overwrite=overwrite)))


def refine(
    folder: Annotated[Path, typer.Argument(help="A folder of PBR maps, ours or from elsewhere.")],
    out: Out,
    size: Annotated[str, typer.Option(help="The longer side, or WIDTHxHEIGHT.")] = "4096",
    detail: Detail = None,
    refiner: Refiner = None,
    surface: Surface = None,
    grain: Grain = None,
    prompt: Annotated[str | None, typer.Option(help="Default: the maps' own, if any.")] = None,
    model: Annotated[str | None, typer.Option(help="Default: the one that made the maps.")] = None,
    seed: Annotated[int | None, typer.Option(help="Default: the maps' own.")] = None,
    device: Device = None,
    precision: Precision = None,
    name: Annotated[str | None, typer.Option(help="Of the files. Default: as the source.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Enlarge a material, with new detail."""
    from matsmith.maps.io.writing import check_destination
    from matsmith.maps.material import Material

    sides = check_size(parse_size(size))
    draft = Material.load(folder)
    name = name or (draft.recipe and draft.recipe.prompt) or folder.resolve().name
    check_destination(out, name, overwrite=overwrite)
    recipe = refining(
        draft.recipe,
        draft.size,
        sides[0] if size.strip().isdecimal() else sides,
        detail=detail,
        refiner=refiner,
        surface=surface,
        grain=grain,
        prompt=prompt,
        seed=seed,
    )
    model = model or _location(draft.model, recipe)

    from matsmith.engine.engine import Engine

    with progress_bar() as progress:
        engine = Engine(model, device, precision)
        material = next(engine.run(recipe, {Role.DRAFT: draft}, progress=progress))
    print(material.save(out, name, overwrite=overwrite))


def _location(made_by: Recorded | None, recipe: Recipe) -> str:
    """A file never chooses a download, and knows no path."""
    if made_by is None or not recipe.may_diffuse:
        return DEFAULT_MODEL
    if made_by.origin == Origin.BUNDLED or (made_by.name, made_by.origin) == (
        DEFAULT_MODEL,
        Origin.HUB,
    ):
        return made_by.name
    raise InputError(f"These maps were made by {made_by}. Say where it is with --model.")


def export(
    folder: Annotated[Path, typer.Argument(help="A folder of PBR maps, ours or from elsewhere.")],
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
    material = Material.load(folder)
    name = name or (material.recipe and material.recipe.prompt) or folder.resolve().name
    *_, notes = material.export(out, preset, name, adjustments=adjustments, overwrite=overwrite)
    print(notes.read_text("utf-8"), end="")


def batch(
    prompts: Annotated[Path, typer.Argument(help="One a line, or a CSV with a prompt column.")],
    out: Annotated[Path, typer.Option(help="The library's folder. A batch there resumes.")],
    model: Model = DEFAULT_MODEL,
    seed: int = Recipe.seed,
    variants: Annotated[int, typer.Option(help="How many seeds for each row.")] = 1,
    size: Annotated[str | None, typer.Option(help="2048 or 1024x512.")] = None,
    quality: Annotated[str, typer.Option(help="draft, fine or full.")] = Recipe.quality,
    device: Device = None,
    precision: Precision = None,
) -> None:
    """Make a library of materials, with a page to browse it. A row overrules the options."""
    from matsmith.batch.orders import read_orders
    from matsmith.batch.running import INDEX, Batch

    defaults = Recipe("any", seed, quality, parse_size(size) if size else None)
    orders = read_orders(prompts, defaults.variants(variants)[0], variants)
    with progress_bar() as progress:
        say = partial(tqdm.write, file=sys.stderr)
        failures = Batch(out, model, device, precision).run(orders, progress, say)
    print(out / INDEX)
    # A launcher ends every process when one fails, so under one the rows' faults are only listed.
    if failures and "WORLD_SIZE" not in os.environ:
        raise InputError(f"{failures} of {len(orders)} materials could not be made.")
