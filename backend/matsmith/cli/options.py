"""The options and the progress bar that the commands share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from tqdm import tqdm

from matsmith.contract.progress import Listener, Progress

Device = Annotated[
    str | None, typer.Option(help="cuda, cuda:1, mps, xpu or cpu. Default: the best.")
]
Precision = Annotated[str | None, typer.Option(help="fp32, bf16 or fp16. Default: the fastest.")]
Model = Annotated[str, typer.Option(help="Or starter, a folder or a hub id.")]
Out = Annotated[Path, typer.Option(help="The folder for the maps.")]
TextureSet = Annotated[
    Path, typer.Argument(help="PBR maps, ours or from elsewhere: a folder, a zip or one map.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier files.")]
Detail = Annotated[
    float | None,
    typer.Option(help="The diffusion refiner's strength: 0.1, or the paper's 0.5. 0 only resizes."),
]
Refiner = Annotated[
    str | None, typer.Option(help="both, diffusion or detail. Default: the model's.")
]
Surface = Annotated[
    str | None, typer.Option(help="The fine detail to draw, such as brick. Default: chosen.")
]
Grain = Annotated[float | None, typer.Option(help="How much of it, from 0 to 3. Default: 1.")]


def say(*lines: str) -> None:
    """Above the progress bar. Standard output is left to the result."""
    for line in lines:
        tqdm.write(line, file=sys.stderr)


@contextmanager
def progress_bar() -> Iterator[Listener]:
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=1, leave=False, disable=None, bar_format=layout, miniters=0) as bar:

        def show(progress: Progress) -> None:
            if progress.notice:
                tqdm.write(f"matsmith: {progress.notice}", file=sys.stderr)
            bar.set_description_str(progress.text, refresh=False)
            bar.update(progress.fraction - bar.n)

        yield show
