"""The `matsmith` command. Heavy imports wait until a command runs."""

import gc
import sys
from typing import Annotated

import typer

from matsmith.cli import batching, exporting, generating, models, refining, system
from matsmith.contract import VERSION
from matsmith.contract.errors import one_line

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)
for command in (
    generating.generate,
    refining.refine,
    exporting.export,
    batching.batch,
    models.train,
    models.evaluate,
    system.models,
    system.doctor,
    system.worker,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(VERSION)
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True)] = False,
) -> None:
    """Tileable PBR materials from a prompt."""


def main() -> None:
    # Importing torch makes a million objects, and the collector would go over them again and again.
    gc.set_threshold(100_000)
    # torch imports it on Linux, for a compiler that we never run. It then lists leaks at exit.
    sys.modules.setdefault("triton", None)  # type: ignore[arg-type]
    try:
        app(prog_name="matsmith")
    except Exception as error:
        if (line := one_line(error)) is None:
            raise
        print(f"matsmith: {line}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # Spares it one more pass, at exit.
