"""`matsmith batch`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from matsmith.cli.options import (
    Device,
    Model,
    Precision,
    progress_bar,
    say,
)
from matsmith.contract.errors import InputError
from matsmith.contract.models import DEFAULT_MODEL
from matsmith.contract.recipe import Recipe, parse_size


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
        failures = Batch(out, model, device, precision).run(orders, progress, say)
    print(out / INDEX)
    # A launcher ends every process when one fails, so under one the rows' faults are only listed.
    if failures and "WORLD_SIZE" not in os.environ:
        raise InputError(f"{failures} of {len(orders)} materials could not be made.")
