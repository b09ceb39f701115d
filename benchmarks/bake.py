"""The starter's default bake, in time, memory and pictures: `python -m benchmarks.bake`."""

import argparse
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.start import resident
from matsmith import Engine, Recipe
from matsmith.engine.refining.network import DetailNetwork, Sharpener
from matsmith.evaluation.report import FAMILIAR
from matsmith.evaluation.spectra import octave_ratio
from matsmith.maps import preview
from matsmith.maps.io.writing import encode_maps
from matsmith.maps.resizing import resize
from matsmith.maps.sheets import contact_sheet
from matsmith.maps.surface import Map

# Every third of the evaluation's prompts, each with its seed there.
RECIPES = [Recipe(prompt, seed) for seed, prompt in enumerate(FAMILIAR)][:36:3]
ROUGH = {"brick", "stone wall", "paving", "gravel", "sand", "grass", "concrete"}
CROP = 384


@contextmanager
def network_seconds() -> Iterator[list[float]]:
    spent: list[float] = []
    methods: list[tuple[Any, str]] = [
        (DetailNetwork, "forward"),
        (Sharpener, "forward"),
        (Sharpener, "draw"),
    ]
    plain = [getattr(*method) for method in methods]
    for method, work in zip(methods, plain, strict=True):

        def timed(*arguments: Any, work: Any = work, **options: Any) -> Any:
            start, result = time.perf_counter(), work(*arguments, **options)
            result[0, 0, 0, 0].item()  # Waits for the device.
            spent.append(time.perf_counter() - start)
            return result

        setattr(*method, timed)
    try:
        yield spent
    finally:
        for method, work in zip(methods, plain, strict=True):
            setattr(*method, work)


def time_bake(side: int) -> None:
    engine = Engine("starter")
    draft = engine.generate(RECIPES[0])
    engine.refine(draft, 512)
    with network_seconds() as spent:
        start = time.perf_counter()
        encode_maps(engine.refine(draft, side))
        whole = time.perf_counter() - start
    outside, peak = whole - sum(spent), resident("VmHWM:")
    print(
        f"{side} to PNG bytes: {whole:.1f} s, {outside:.1f} s outside the networks, {peak:.2f} GB"
    )


def judge(side: int, sheet: Path | None) -> None:
    engine, cells = Engine("starter"), []
    middle = (slice((side - CROP) // 2, (side + CROP) // 2),) * 2
    print(f"| At {side} | Colour octaves | Normal octaves | Worst map against the draft |")
    for recipe in RECIPES:
        if not (sheet or FAMILIAR[recipe.prompt] in ROUGH):
            continue
        draft = engine.generate(recipe)
        baked = engine.refine(draft, side)
        if FAMILIAR[recipe.prompt] in ROUGH:
            ratios = (f"{octave_ratio(x):.2f}" for x in (baked.basecolor, baked.normal[..., :2]))
            worst = min(map(_decibels, baked.planes(), draft.planes(), strict=True))
            print(f"| {recipe.prompt} | {' | '.join(ratios)} | {worst:.0f} dB |", flush=True)
        if sheet:
            plain = engine.refine(draft, side, detail=0)
            for label, maps in ((f"{recipe.prompt}: resized", plain), ("baked", baked)):
                cells.append((label, preview.flat(np.dstack([x[middle] for x in maps.planes()]))))
    if sheet:
        contact_sheet(cells, 4).save(sheet, quality=85)


def _decibels(baked: Map, draft: Map) -> float:
    ours, theirs = (resize(x, len(draft) // 2, len(draft) // 2) for x in (baked, draft))
    return float(-10 * np.log10(np.square(ours - theirs).mean() + 1e-12))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["time", "quality"])
    parser.add_argument("sides", type=int, nargs="+")
    parser.add_argument("--sheet", type=Path, help="save 100%% crops at the last side")
    options = parser.parse_args()
    for side in options.sides:
        if options.what == "quality":
            judge(side, options.sheet if side == options.sides[-1] else None)
        elif len(options.sides) == 1:
            time_bake(side)
        else:  # Each in its own process, for its own peak of memory.
            subprocess.run([sys.executable, "-m", "benchmarks.bake", "time", str(side)], check=True)


if __name__ == "__main__":
    main()
