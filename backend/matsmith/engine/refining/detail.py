"""Enlarging with the detail network, in passes of two octaves."""

import itertools
import math
import time
from dataclasses import dataclass

import numpy as np
import torch

from matsmith.contract.models import Part
from matsmith.contract.progress import Progress
from matsmith.contract.recipe import Size
from matsmith.contract.surfaces import Surface
from matsmith.engine.devices import pick_precision
from matsmith.engine.models.checkpoint import Checkpoint
from matsmith.engine.refining.choosing import Catalogue, Region
from matsmith.engine.refining.network import FACTOR, DetailNetwork
from matsmith.engine.refining.passes import Layer, Pass
from matsmith.engine.refining.projection import project
from matsmith.engine.reporting import report
from matsmith.maps.texture_set import TextureSet

TILE = 128  # In the input's pixels.
TILE_BYTES, INPUT_BYTES = 200 * 10**6, 300  # For one tile, and for each pixel of a pass's input.
MAX_COARSE_SIDE = 384  # Of a pass's input.


@dataclass(frozen=True)
class Brief:
    size: Size
    regions: list[Region]
    grain: float
    seed: int
    depth: float
    soft: bool
    """Whether the first pass draws its input's finest octave anew."""
    held: TextureSet
    """What the result has to average down to."""


class DetailRefiner:
    @torch.inference_mode(False)
    def __init__(self, checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype) -> None:
        network = checkpoint.load(DetailNetwork, Part.DETAIL)
        with checkpoint.reading(Part.DETAIL):
            surfaces = {n: Surface(**each) for n, each in sorted(network.config.surfaces.items())}
        traits, owners = network.traits.numpy(), network.owners.numpy()
        self.catalogue = Catalogue(
            surfaces, {s: traits[owners == n] for n, s in enumerate(surfaces)}
        )
        self._scales = network.scales.to(device, copy=True)
        if device.type == "cpu" and pick_precision(device) == torch.float32:
            dtype = torch.float32  # Such a CPU only emulates the others.
        self.network = network.to(device).type(dtype).to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def refine(self, maps: TextureSet, brief: Brief, window: int | None = None) -> TextureSet:
        """With a `window`, only the square of that side in the middle. Blue is not filled in."""
        sizes = pass_sizes(maps.size, brief.size)
        done, total, start = 0, sum(map(math.prod, [maps.size, *sizes[:-1]])), time.monotonic()
        generator = torch.Generator().manual_seed(brief.seed)
        for number, size in enumerate(sizes):
            report(Progress("Adding detail", done, total))
            # A clean surface has no grain with which to draw the finest octave anew.
            main, first = self.catalogue.surfaces[brief.regions[0].surface], number == 0
            ways = {
                "soft": brief.soft and first and not main.clean,
                "blurred_edges": brief.soft and first and bool(main.clean or main.joints),
            }
            layers = [self._layer(region, brief.grain, maps.size) for region in brief.regions]
            drawing = Pass(
                self.network, self._scales, maps, layers, size, brief.depth, generator, **ways
            )
            if window and size == brief.size:
                return drawing.middle(window)
            tiles = list(itertools.product(*map(_spans, maps.size)))
            maps = TextureSet.empty(*drawing.size)
            for columns, rows in tiles:
                drawing.draw(columns, rows, maps)
                done += len(columns) * len(rows)
                left = (time.monotonic() - start) * (total - done) / done
                report(Progress("Adding detail", done, total, left))
            del drawing
            maps = project(maps, size, brief.held, self.network.device)
        return maps

    def estimate(self, start: Size, size: Size) -> float:
        """From timing one tile."""
        maps, side = TextureSet.empty(TILE, TILE), FACTOR * TILE
        for plane in maps.planes():
            plane.fill(0.5)
        grainy = min(self.catalogue.surfaces, key=lambda name: self.catalogue.surfaces[name].clean)
        brief = Brief(
            (side, side), [Region(grainy, *[maps.height * 2] * 2)], 1, 0, 0.01, False, maps
        )
        for _warm in (False, True):
            began = time.perf_counter()
            self.refine(maps, brief)
        pixels = sum(map(math.prod, [start, *pass_sizes(start, size)[:-1]]))
        return (time.perf_counter() - began) * pixels / TILE**2

    def _layer(self, region: Region, grain: float, size: Size) -> Layer:
        surface = self.catalogue.surfaces[region.surface]
        swatch = surface.coarse if max(size) <= MAX_COARSE_SIDE else surface.fine
        number = self.network.config.swatches.index(swatch)
        return Layer(number, region, 0 if surface.clean else grain * surface.grain, surface)


def pass_sizes(start: Size, size: Size) -> list[Size]:
    """The size after each pass. Only the first can enlarge by less than four."""
    ratio = max(size[0] / start[0], size[1] / start[1])
    count = max(math.ceil(math.log(ratio, FACTOR) - 1e-9), 1)
    return [
        (max(-(-size[0] // FACTOR**n), start[0]), max(-(-size[1] // FACTOR**n), start[1]))
        for n in reversed(range(count))
    ]


def working_bytes(start: Size, size: Size) -> int:
    """On the device. The last pass has the largest input."""
    return TILE_BYTES + INPUT_BYTES * math.prod([start, *pass_sizes(start, size)][-2])


def _spans(length: int) -> list[range]:
    edges = np.linspace(0, length, -(-length // TILE) + 1).astype(int).tolist()
    return [range(*pair) for pair in itertools.pairwise(edges)]
