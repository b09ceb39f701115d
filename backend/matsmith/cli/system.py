"""The commands that serve Blender and look after the installation."""

import json
from dataclasses import asdict
from typing import Annotated

import typer
from tqdm import tqdm

from matsmith.cli.options import Device, Precision, progress_bar
from matsmith.contract.models import DEFAULT_MODEL, STARTER_MODEL
from matsmith.contract.recipe import Recipe


def models(
    name: Annotated[str | None, typer.Argument(help="Default: the two that are built in.")] = None,
    download: Annotated[bool, typer.Option("--download", help="Get what drafts need.")] = False,
    verify: Annotated[bool, typer.Option("--verify", help="Replace damaged files.")] = False,
) -> None:
    """Show which models are on this machine, or download or check one."""
    from matsmith.engine.models.checkpoint import Checkpoint

    for each in [name] if name else [DEFAULT_MODEL, STARTER_MODEL]:
        checkpoint = Checkpoint(each)
        if download or (verify and checkpoint.local_parts()):
            with progress_bar() as progress:
                for path in checkpoint.fetch(progress, verify=verify):
                    tqdm.write(f"{path} was damaged, and has been replaced.")
        parts = checkpoint.local_parts()
        held = f"{sum(parts.values()) / 1e6:,.0f} MB: {', '.join(parts)}"
        print(f"{each}: {held if parts else 'not downloaded'}")


def doctor(
    device: Device = None,
    precision: Precision = None,
    as_json: Annotated[bool, typer.Option("--json", help="Only the device, as JSON.")] = False,
) -> None:
    """Make a small material on the device, and describe the installation."""
    from matsmith.engine.doctor import describe, diagnose
    from matsmith.engine.engine import Engine

    engine = Engine(STARTER_MODEL, device, precision)
    engine.generate(Recipe("brick", size=(64, 64)))
    found = diagnose(engine.networks.device, engine.networks.dtype)
    print(json.dumps(asdict(found)) if as_json else describe(found))


def worker(device: Device = None, precision: Precision = None) -> None:
    """Serve Blender over stdin and stdout."""
    from matsmith.contract.serving import serve
    from matsmith.worker import Worker

    serve(Worker(device, precision))
