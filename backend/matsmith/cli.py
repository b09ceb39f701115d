"""The `matsmith` command. Heavy imports wait until a command runs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, cast

import typer
from tqdm import tqdm

from matsmith.contract import VERSION
from matsmith.contract.errors import InputError, MatsmithError
from matsmith.contract.progress import Listener, Progress
from matsmith.contract.recipe import (
    DEFAULT_DETAIL,
    DEFAULT_MODEL,
    STARTER_MODEL,
    Quality,
    Recipe,
    image_hash,
    parse_size,
)

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)

Device = Annotated[
    str | None, typer.Option(help="cuda, cuda:1, mps, xpu or cpu. Default: the best.")
]
Precision = Annotated[str | None, typer.Option(help="fp32, bf16 or fp16. Default: the fastest.")]
Model = Annotated[str, typer.Option(help="Or starter, a folder or a hub id.")]
Out = Annotated[Path, typer.Option(help="The folder for the maps.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier files.")]
DETAIL_HELP = "New detail above the native size: 0 is a plain resize, and 0.5 the paper's."


def _print_version(wanted: bool) -> None:
    if wanted:
        print(VERSION)
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True)] = False,
) -> None:
    """Tileable PBR materials from a prompt."""


@app.command()
def generate(
    out: Out,
    prompt: Annotated[str, typer.Argument(help='Such as "red brick wall".')] = Recipe.prompt,
    image: Annotated[Path | None, typer.Option(help="A photo whose look to follow.")] = None,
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
    detail: Annotated[float | None, typer.Option(help=DETAIL_HELP)] = None,
    device: Device = None,
    precision: Precision = None,
    name: Annotated[str | None, typer.Option(help="Of the files. Default: the prompt.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Make a material from a prompt, an image, or both."""
    from matsmith.maps.writing import plan_folders

    photo = image.read_bytes() if image else None
    recipe = Recipe(
        prompt=prompt,
        seed=seed,
        quality=cast(Quality, quality),
        size=None if size is None else parse_size(size),
        steps=steps,
        guidance=guidance,
        negative=negative,
        detail=detail,
        image=None if photo is None else image_hash(photo),
    )
    name = name or prompt.strip() or (image.stem if image else "")
    folders = plan_folders(out, name, recipe.variants(variants), overwrite=overwrite)

    from matsmith.engine.engine import Engine

    with _progress_bar() as progress:
        made = Engine(model, device, precision).variants(
            recipe, variants, image=photo, progress=progress
        )
        for material, folder in zip(made, folders, strict=True):
            tqdm.write(str(material.save(folder, name, overwrite=overwrite)))


@app.command()
def refine(
    folder: Annotated[Path, typer.Argument(help="A folder of PBR maps, ours or from elsewhere.")],
    out: Out,
    size: Annotated[str, typer.Option(help="The longer side, or WIDTHxHEIGHT.")] = "4096",
    detail: Annotated[float, typer.Option(help=DETAIL_HELP)] = DEFAULT_DETAIL,
    prompt: Annotated[str | None, typer.Option(help="Default: the maps' own, if any.")] = None,
    model: Annotated[str | None, typer.Option(help="Default: the one that made the maps.")] = None,
    seed: Annotated[int | None, typer.Option(help="Default: the maps' own.")] = None,
    device: Device = None,
    precision: Precision = None,
    name: Annotated[str | None, typer.Option(help="Of the files. Default: as the source.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Enlarge a material, with new detail."""
    from matsmith.maps.material import Material
    from matsmith.maps.writing import check_destination

    sides = parse_size(size)
    Recipe("any", size=sides, detail=detail)  # Refuses bad numbers before any file is read.
    draft = Material.load(folder)
    name = name or (draft.recipe and draft.recipe.prompt) or folder.resolve().name
    check_destination(out, name, overwrite=overwrite)
    if model is None:
        model = draft.model.name if draft.model else DEFAULT_MODEL
        if model not in (DEFAULT_MODEL, STARTER_MODEL):  # A file never chooses a download.
            raise InputError(f"These maps were made by {model!r}. Name the refiner with --model.")

    from matsmith.engine.engine import Engine

    with _progress_bar() as progress:
        target = sides[0] if size.strip().isdecimal() else sides
        material = Engine(model, device, precision).refine(
            draft, target, detail=detail, prompt=prompt, seed=seed, progress=progress
        )
    print(material.save(out, name, overwrite=overwrite))


@app.command()
def train(
    data: Annotated[Path, typer.Argument(help="A folder with a subfolder for each PBR set.")],
    out: Annotated[Path, typer.Option(help="The checkpoint's folder. A run there resumes.")],
    index: Annotated[Path | None, typer.Option(help="A CSV of ids and captions.")] = None,
    config: Annotated[Path | None, typer.Option(help="TOML laid over the starter's.")] = None,
    stage: Annotated[list[str] | None, typer.Option(help="Run only this stage.")] = None,
    device: Device = None,
) -> None:
    """Train a checkpoint on a library of materials."""
    from matsmith.training.stages import train_checkpoint

    train_checkpoint(data, out, index, config, stage, device)


@app.command()
def worker(device: Device = None, precision: Precision = None) -> None:
    """Serve Blender over stdin and stdout."""
    from matsmith.worker import serve

    serve(device, precision)


@contextmanager
def _progress_bar() -> Iterator[Listener]:
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=1, leave=False, disable=None, bar_format=layout, miniters=0) as bar:

        def show(progress: Progress) -> None:
            bar.set_description_str(progress.text, refresh=False)
            bar.update(progress.fraction - bar.n)

        yield show


def main() -> None:
    try:
        app(prog_name="matsmith")
    except (MatsmithError, OSError) as error:
        print(f"matsmith: {error}", file=sys.stderr)
        sys.exit(2)
