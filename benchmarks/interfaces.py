"""Each feature through the command line and Python: `python -m benchmarks.interfaces MATERIALS`.

It uses the starter. A command starts cold, Python's engine is warm, and both write their files.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from matsmith import Engine, Material, Recipe


@dataclass(frozen=True)
class Inputs:
    source: Path
    """A set."""
    photo: Path
    mask: Path
    rows: int
    side: int
    """Of what is baked."""


@dataclass(frozen=True)
class Case:
    name: str
    command: list[object]
    call: Callable[[Path], object]


def make_inputs(materials: Path, folder: Path, *, large: bool) -> Inputs:
    source = materials / ("2048" if large else "512") / "acg_bricks008"
    photo, mask = folder / "photo.jpg", folder / "mask.png"
    with Image.open(materials / "photos/brick.png") as picture:
        picture.resize((8000, 6000) if large else (1200, 900)).save(photo, quality=92)
    disc = Image.radial_gradient("L").point(lambda level: 255 * (level < 90))
    disc.resize((4096, 4096) if large else (256, 256)).save(mask)
    return Inputs(source, photo, mask, 48 if large else 6, 4096 if large else 1024)


def cases(engine: Engine, given: Inputs) -> Iterator[Case]:
    source, photo, mask, rows = given.source, given.photo, given.mask, given.rows
    generate = ["generate", "--model", "starter"]

    def edit(operation: str, **inputs: Any) -> Callable[[Path], object]:
        recipe = Recipe("moss", operation=operation)
        return lambda out: engine.generate(recipe, parent=Material.load(source), **inputs).save(out)

    def draw(recipe: Recipe, **inputs: Any) -> Callable[[Path], object]:
        return lambda out: engine.generate(recipe, **inputs).save(out)

    yield Case(
        "Pattern",
        [*generate, "bricks", "--pattern", "running", "--rows", rows],
        draw(
            Recipe("bricks", operation="pattern", parameters={"pattern": "running", "rows": rows})
        ),
    )
    yield Case(
        "Mix by a mask",
        [*generate, "sand", "--mix", "moss", "--mask", mask],
        draw(Recipe("sand", operation="mix", parameters={"other": "moss"}), mask=mask),
    )
    yield Case(
        "Redraw a set",
        [*generate, "moss", "--redraw", source, "--mask", mask],
        edit("redraw", mask=mask),
    )
    yield Case("Restyle a set", [*generate, "moss", "--restyle", source], edit("restyle"))
    yield Case(
        "Match",
        [*generate, "--image", photo, "--match"],
        draw(Recipe(operation="match"), image=photo),
    )
    yield Case(
        "Bake a set",
        ["refine", source, "--model", "starter", "--size", given.side],
        lambda out: engine.refine(Material.load(source), given.side).save(out),
    )
    yield Case(
        "Export a set",
        ["export", source, "--preset", "unreal"],
        lambda out: Material.load(source).export(out, "unreal"),
    )


def run_command(arguments: list[object], out: Path) -> None:
    command = [sys.executable, "-m", "matsmith", *map(str, arguments), "--out", str(out)]
    subprocess.run(command, check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("materials", type=Path)
    materials, engine = parser.parse_args().materials, Engine("starter")
    engine.refine(engine.generate(Recipe("sand")), 512)
    print("| Feature | Input | Python | Command |")
    for size in ("small", "large"):
        with tempfile.TemporaryDirectory() as folder:
            inputs = make_inputs(materials, Path(folder), large=size == "large")
            for case in cases(engine, inputs):
                start = time.perf_counter()
                case.call(Path(folder, "python", case.name))
                middle = time.perf_counter()
                run_command(case.command, Path(folder, "command", case.name))
                times = f"{middle - start:.1f} s | {time.perf_counter() - middle:.1f} s"
                print(f"| {case.name} | {size} | {times} |", flush=True)


if __name__ == "__main__":
    main()
