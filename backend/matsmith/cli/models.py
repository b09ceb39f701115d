"""The commands that make and measure checkpoints."""

from pathlib import Path
from typing import Annotated

import typer

from matsmith.cli.options import Device, Model, Overwrite, Precision, progress_bar, say
from matsmith.contract.models import DEFAULT_MODEL


def train(
    data: Annotated[Path, typer.Argument(help="A folder with a subfolder for each PBR set.")],
    out: Annotated[Path, typer.Option(help="The checkpoint's folder. A run there resumes.")],
    index: Annotated[Path | None, typer.Option(help="A CSV of ids and captions.")] = None,
    config: Annotated[
        str, typer.Option(help="starter, paper, finetune, refiner, or a TOML file.")
    ] = "starter",
    base: Annotated[str | None, typer.Option(help="A model whose weights to start from.")] = None,
    textures: Annotated[Path | None, typer.Option(help="A folder of colour images.")] = None,
    texture_model: Annotated[
        str | None, typer.Option(help="Or a diffusers text-to-image model to make them.")
    ] = None,
    texture_prompts: Annotated[Path | None, typer.Option(help="Its prompts, one a line.")] = None,
    stage: Annotated[list[str] | None, typer.Option(help="Run only this stage.")] = None,
    device: Device = None,
) -> None:
    """Train a checkpoint on a library of materials."""
    from matsmith.training.pipeline import train_checkpoint
    from matsmith.training.run import Textures

    train_checkpoint(
        data,
        out,
        index=index,
        config=config,
        base=base,
        textures=Textures(textures, texture_model, texture_prompts),
        only=stage,
        device=device,
        report=say,
    )


def evaluate(
    out: Annotated[Path, typer.Option(help="The folder for the table and the sheets.")],
    model: Model = DEFAULT_MODEL,
    data: Annotated[Path | None, typer.Option(help="The library that it was trained on.")] = None,
    index: Annotated[Path | None, typer.Option(help="That library's CSV.")] = None,
    clip: Annotated[
        str | None, typer.Option(help="An open_clip model, by name or as hf-hub:OWNER/NAME.")
    ] = None,
    clip_weights: Annotated[str | None, typer.Option(help="Its weights' tag or file.")] = None,
    device: Device = None,
    precision: Precision = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure a checkpoint on 140 prompts, and against a library."""
    from matsmith.engine.engine import Engine
    from matsmith.evaluation import report
    from matsmith.evaluation.clip import Judge
    from matsmith.maps.io.library import list_sets, split

    engine = Engine(model, device, precision)
    library = split(list_sets(data, index)) if data else None
    judge = Judge(clip, clip_weights, engine.networks.device) if clip else None
    with progress_bar() as progress:
        table = report.evaluate(engine, library, judge, out, progress, overwrite=overwrite)
    print(table, end="")
