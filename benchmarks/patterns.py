"""Whether each pattern's joints lie where they were drawn, and whether its maps wrap.

python -m benchmarks.patterns [--model starter] [--sheet docs/images/patterns.jpg]
"""

import argparse
from dataclasses import asdict
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from matsmith import Engine, Material, Recipe
from matsmith.contract.patterns import PATTERNS, Layout
from matsmith.contract.recipe import Size
from matsmith.contract.record import MAPS
from matsmith.evaluation.seams import seam_ratio
from matsmith.maps import preview
from matsmith.maps.resizing import resize
from matsmith.maps.sheets import contact_sheet
from matsmith.maps.surface import Map

PROMPTS = ("old brick wall", "oak wood", "white marble")
FINER = 4  # Joints are a few pixels wide, so they are compared at this many times the size.
BAKE_SIDE, CELL_SIDE = 768, 384


def laid(engine: Engine, prompt: str, layout: Layout, seed: int, size: Size | None) -> Material:
    recipe = Recipe(prompt, seed, size=size, operation="pattern", parameters=asdict(layout))
    return engine.generate(recipe)


def layouts(pattern: str) -> list[Layout]:
    """Its usual counts, and about half as many."""
    usual = Layout.of(pattern)
    return [usual, Layout.of(pattern, rows=usual.rows // 4 * 2)]


def drawn_units(layout: Layout, seed: int, side: int) -> NDArray[np.int32]:
    """Each face's number from 1, and 0 in the joints, by another rasteriser than the engine's."""
    picture = Image.new("I", (FINER * side,) * 2)
    pen = ImageDraw.Draw(picture)
    for (number, unit), shift in product(
        enumerate(layout.units(seed), 1), product((-2, -1, 0, 1), repeat=2)
    ):
        pen.polygon(((np.array(unit.face) + shift) * picture.width).ravel().tolist(), number)
    return np.asarray(picture)[FINER // 2 :: FINER, FINER // 2 :: FINER]


def overlap(height: Map, layout: Layout, seed: int) -> float:
    """Intersection over union of the drawn joints and what is below Otsu's threshold."""
    side = FINER * len(height)
    levels = (resize(height, side, side) * 255).astype(np.uint8)
    low = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[1] == 0
    drawn = drawn_units(layout, seed, side) == 0
    return float((low & drawn).sum() / (low | drawn).sum())


def measure(engine: Engine) -> None:
    made = []
    for seed, pattern in enumerate(PATTERNS):
        for layout in layouts(pattern):
            made += [laid(engine, prompt, layout, seed, None) for prompt in PROMPTS]
            found = (overlap(each.height, layout, seed) for each in made[-len(PROMPTS) :])
            print(f"{pattern} {layout.rows} x {layout.columns}:", *(f"{n:.3f}" for n in found))
    for role in MAPS:
        maps = [each.maps[role] for each in made]
        cut = seam_ratio([each[:-40, :-40] for each in maps], 8)
        print(f"Seam of {role}: {seam_ratio(maps, 8):.2f}, and cut so as not to tile {cut:.2f}")


def sheet(engine: Engine) -> Image.Image:
    cells = []
    for (seed, (pattern, kind)), prompt in product(enumerate(PATTERNS.items()), PROMPTS):
        made = laid(engine, prompt, Layout.of(pattern), seed, (BAKE_SIDE, BAKE_SIDE))
        lit = resize(preview.flat(made.channels()), CELL_SIDE, CELL_SIDE)
        cells.append((f"{kind.label}: {prompt}", lit))
    return contact_sheet(cells, len(PROMPTS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="starter")
    parser.add_argument("--sheet", type=Path, help="Write the sheet instead.")
    options = parser.parse_args()
    if options.sheet:
        sheet(Engine(options.model)).save(options.sheet, quality=82)
    else:
        measure(Engine(options.model))
