"""What a redraw leaves alone, and how its region joins the rest.

python -m benchmarks.redraw [--model starter] [--size 1024]
"""

import argparse

import numpy as np
from numpy.typing import NDArray

from matsmith import Engine, Recipe
from matsmith.maps.io.png import encode_png
from matsmith.maps.masks import FEATHER
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import TextureSet

CASES = {
    "red brick wall": "blue bricks",
    "oak planks": "green moss",
    "cobblestone": "white snow",
    "white marble": "black marble",
    "gravel": "green grass",
    "rusty metal": "blue paint",
}
RADIUS = 0.2
# Circles about the region's centre: its edge, the middle of its feather, and the feather's end.
LINES = RADIUS, RADIUS + FEATHER / 2, RADIUS + FEATHER


def disc(side: int, radius: float = RADIUS) -> NDArray[np.bool]:
    """About the tile's corner, so that it crosses both edges."""
    away = 0.5 - np.abs((np.arange(side) + 0.5) / side - 0.5)
    return np.hypot(away, away[:, None]) < radius


def mask(side: int) -> bytes:
    return encode_png(disc(side).astype(np.float32))


def changed_outside(made: TextureSet, parent: TextureSet) -> int:
    """How many values differ beyond the feather. Its end is known to two pixels."""
    side = parent.size[0]
    outside, stored = ~disc(side, LINES[-1] + 2 / side), parent.as_stored().maps
    return sum(int((made.maps[role] != stored[role])[outside].sum()) for role in stored)


def step_ratios(made: TextureSet, parent: TextureSet) -> list[float]:
    """For each line, the mean step across it in all the maps, over the parent's on that line."""
    pairs = [(made.channels(), parent.channels(), disc(parent.size[0], r)) for r in LINES]
    return [_step(new, inside) / _step(old, inside) for new, old, inside in pairs]


def _step(channels: Map, inside: NDArray[np.bool]) -> float:
    steps = [
        np.abs(channels - np.roll(channels, 1, axis))[inside != np.roll(inside, 1, axis)]
        for axis in (0, 1)
    ]
    return float(np.concatenate(steps).mean())


def measure(engine: Engine, side: int | None) -> None:
    for old, new in CASES.items():
        parent = engine.generate(Recipe(old, size=(side, side) if side else None))
        width = parent.size[0]
        for prompt, seed in ((old, 1), (old, 2), (new, 1)):
            recipe = Recipe(prompt, seed, operation="redraw")
            made = engine.generate(recipe, parent=parent, mask=mask(width))
            colour = (made.basecolor[disc(width)].mean(axis=0) * 255).astype(np.uint8)
            print(
                f"{old} to {prompt}: {changed_outside(made, parent)} changed outside, steps",
                *(f"{ratio:.2f}" for ratio in step_ratios(made, parent)),
                f"inside #{colour.tobytes().hex()}",
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="starter")
    parser.add_argument("--size", type=int, help="Redraw bakes of this size.")
    options = parser.parse_args()
    measure(Engine(options.model), options.size)
