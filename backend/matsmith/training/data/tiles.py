"""The pixels that a run learns from, drawn once from its sets."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from matsmith.maps.channels import COLOUR, METALLIC, ROUGHNESS
from matsmith.maps.io.reading import read_material
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map
from matsmith.training.data import views
from matsmith.training.run import Run

REGULAR_PATTERNS = {"brick", "tiles", "paving", "stone wall", "wood planks", "wood floor", "roof"}


@dataclass(frozen=True)
class Tiles:
    pixels: Tensor
    """uint8, sets x tiles x side x side x channels. A set's first tile has its own colour."""
    weights: Tensor
    """How often to draw each set: more for contrast and regular patterns, which take longest."""

    def choose(self, count: int) -> tuple[Tensor, Tensor]:
        """Random set and tile numbers."""
        sets = torch.multinomial(self.weights, count, replacement=True)
        return sets, torch.randint(self.pixels.shape[1], (count,))

    def crop(self, side: int) -> Tensor:
        number, tile = map(int, self.choose(1))
        top, left = torch.randint(self.pixels.shape[2] - side + 1, (2,)).tolist()
        return self.pixels[number, tile, top : top + side, left : left + side]


def draw_tiles(run: Run) -> Tiles:
    """Whole tiles that wrap."""
    side, data = run.config.size, run.config.data

    def draw(number: int) -> list[Map]:
        source = views.Views(read_material(run.sets[number].folder), side, zoom=data.zoom)
        rng, every = np.random.default_rng([run.config.seed, number]), data.repaint_every
        tiles = [
            source.draw(rng, repainted=every > 0 and n % every == every - 1)
            for n in range(data.tiles_per_set)
        ]
        return [views.turn(t, int(rng.integers(4) * (rng.random() < data.turn))) for t in tiles]

    pixels = run.pixels("tiles", (len(run.sets), data.tiles_per_set, side, side, 8), draw)
    contrast = (pixels[:, 0, ::4, ::4, :5] / 255).std(dim=(1, 2)).mean(dim=1)
    regular = torch.tensor([entry.category in REGULAR_PATTERNS for entry in run.sets])
    return Tiles(pixels, (contrast + 0.015).clamp(max=0.08) * (1 + regular))


def draw_crops(run: Run) -> Tiles:
    """Native-size crops at each set's own resolution, flipped and turned. They do not wrap."""
    side, count = run.config.size, run.config.data.crops_per_set

    def draw(number: int) -> list[Map]:
        channels = read_material(run.sets[number].folder).channels()
        channels = resize(channels, *(max(length, side) for length in channels.shape[1::-1]))
        rng, crops = np.random.default_rng([run.config.seed, number]), []
        for _ in range(count):
            top, left = (rng.integers(length - side + 1) for length in channels.shape[:2])
            crop = views.turn(channels[top : top + side, left : left + side], int(rng.integers(4)))
            crops.append(views.mirror(crop) if rng.random() < 0.5 else crop)
        return crops

    pixels = run.pixels("crops", (len(run.sets), count, side, side, 8), draw)
    contrast = (pixels[:, 0, ::4, ::4, :5] / 255).std(dim=(1, 2)).mean(dim=1)
    return Tiles(pixels, (contrast + 0.03).clamp(max=0.12))


def draw_patches(tiles: Tiles, crops: Tiles, count: int, side: int, *, mixed: bool) -> Tensor:
    """Small crops at three scales, for the autoencoder. `mixed` shuffles colour and finish."""
    patches = []
    for lot in torch.rand(count).tolist():
        if lot < 0.4 and 2 * side <= crops.pixels.shape[2]:
            patch = crops.crop(2 * side).view(side, 2, side, 2, -1).float().mean(dim=(1, 3))
        else:
            patch = (crops if lot < 0.55 else tiles).crop(side).float()
        # Circular padding makes each one's edge a cut, so that is rolled off the grid.
        patch = patch.roll(torch.randint(side, (2,)).tolist(), dims=(0, 1))
        # Few sets are green, glossy or metal, and what is rare would get no room in the latent.
        if mixed and torch.rand(()) < 0.3:
            patch[..., COLOUR] = patch[..., torch.randperm(3)]
        for channel in (ROUGHNESS, METALLIC):
            if mixed and torch.rand(()) < 0.22:
                patch[..., channel] = 255 - patch[..., channel]
        if mixed and torch.rand(()) < 0.08:  # Metal that shows through where it is worn smooth.
            worn = patch[..., ROUGHNESS]
            patch[..., METALLIC] = 255 * ((worn.mean() - worn) * 3 / (worn.std() + 4)).sigmoid()
        patches.append(patch)
    return to_network(torch.stack(patches))


def to_network(pixels: Tensor) -> Tensor:
    """B x H x W x C in 0..255 as channels-last B x C x H x W in -1..1."""
    return pixels.permute(0, 3, 1, 2).float() / 127.5 - 1
