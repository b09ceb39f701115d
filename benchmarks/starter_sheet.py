"""The starter's contact sheet and seam figures: `python -m benchmarks.starter_sheet FILE`."""

import argparse
from pathlib import Path

import numpy as np

from matsmith import Engine, Recipe
from matsmith.contract.record import MAPS
from matsmith.evaluation.seams import seam_ratio
from matsmith.maps import preview
from matsmith.maps.sheets import contact_sheet

PROMPTS = (
    "red brick wall", "oak planks", "green grass", "grey cobblestones",
    "white marble", "rusty metal", "beach sand", "brown leather",
    "blue bathroom tiles", "tree bark", "old stone wall", "gravel",
    "grey concrete", "fresh snow", "red woven fabric", "lava",
)  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sheet", type=Path)
    parser.add_argument("--model", default="starter")
    parser.add_argument("--seed", type=int, default=Recipe.seed)
    parser.add_argument("--prompts", nargs="+", default=PROMPTS)
    options = parser.parse_args()
    engine = Engine(options.model)
    made = [
        engine.generate(Recipe(text, options.seed + n)) for n, text in enumerate(options.prompts)
    ]
    tiled = [np.tile(preview.flat(material.channels()), (2, 2, 1)) for material in made]
    contact_sheet(list(zip(options.prompts, tiled, strict=True)), 4).save(options.sheet, quality=85)
    for name in MAPS:
        ratio = seam_ratio([getattr(m, name) for m in made], engine.networks.autoencoder.factor)
        print(f"{name}: seam ratio {ratio:.2f}")


if __name__ == "__main__":
    main()
