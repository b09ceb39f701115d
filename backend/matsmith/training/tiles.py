"""The tiles that a run learns from, drawn once from its sets."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from matsmith.maps.reading import read_material
from matsmith.training.loop import Run
from matsmith.training.views import Views

REPAINT_EVERY = 4
REGULAR_PATTERNS = {"brick", "tiles", "paving", "stone wall", "wood planks", "wood floor", "roof"}


@dataclass(frozen=True)
class Tiles:
    pixels: Tensor
    """uint8, sets x tiles x side x side x 8. A set's first tile has its own colour."""
    weights: Tensor
    """How often to draw each set: more for contrast and regular patterns, which take longest."""

    def choose(self, count: int) -> tuple[Tensor, Tensor]:
        """Random set and tile numbers."""
        sets = torch.multinomial(self.weights, count, replacement=True)
        return sets, torch.randint(self.pixels.shape[1], (count,))


def draw_tiles(run: Run) -> Tiles:
    def draw() -> dict[str, Tensor]:
        side, count = run.config.size, run.config.tiles_per_set
        pixels = torch.empty(len(run.sets), count, side, side, 8, dtype=torch.uint8)
        weights = torch.empty(len(run.sets))
        for number, entry in enumerate(tqdm(run.sets, "tiles", disable=None)):
            views = Views(read_material(entry.folder), side)
            rng = np.random.default_rng([run.config.seed, number])
            for n in range(count):
                tile = views.draw(rng, repainted=n % REPAINT_EVERY == REPAINT_EVERY - 1)
                pixels[number, n] = torch.from_numpy(tile * 255).round()
            regular = entry.category in REGULAR_PATTERNS
            weights[number] = min(views.contrast + 0.015, 0.08) * (2 if regular else 1)
        return {"pixels": pixels, "weights": weights}

    return Tiles(**run.cached("tiles.pt", draw))


def to_network(pixels: Tensor) -> Tensor:
    """uint8 B x H x W x C as channels-last B x C x H x W in -1..1."""
    return pixels.permute(0, 3, 1, 2).float() / 127.5 - 1
