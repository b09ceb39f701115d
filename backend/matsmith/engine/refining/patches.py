"""Runs a network over a large periodic canvas, in overlapping patches that wrap at its edge.

The canvas stays on the CPU, so the device holds only one batch of patches.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import torch
from torch import Tensor

from matsmith.contract.errors import MatsmithError, is_out_of_memory

MOSAIC_PIECES = 5

Work = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Grid:
    """Square patches over a canvas. Every length is in latent cells."""

    shape: tuple[int, int]
    window: int
    margin: int
    """The rim of a patch, which has seen the padding. Neighbours cross-fade at its inner edge."""
    shift: tuple[int, int] = (0, 0)

    def boundaries(self, axis: int) -> list[int]:
        count = math.ceil(self.shape[axis] / (self.window - 2 * self.margin))
        return [self.shift[axis] + n * self.shape[axis] // count for n in range(count)]

    def __len__(self) -> int:
        return len(self.boundaries(0)) * len(self.boundaries(1))

    def weights(self, axis: int, cell: int) -> list[tuple[int, Tensor]]:
        """Each patch's first pixel and its weights along an axis. They sum to 1 everywhere."""
        side, window, margin = self.shape[axis] * cell, self.window * cell, self.margin * cell
        pixels = torch.arange(window)
        inward = torch.minimum(pixels, pixels.flip(0)) + 0.5
        ramp = ((inward - margin) / margin + 0.5).clamp(0, 1)
        starts = [boundary * cell - margin for boundary in self.boundaries(axis)]
        total = torch.zeros(side)
        for start in starts:
            total.index_add_(0, (start + pixels) % side, ramp)
        return [(start, ramp / total[(start + pixels) % side]) for start in starts]

    def mosaic(self, canvas: Tensor) -> Tensor:
        """One patch made of pieces from all over the canvas, to stand for its statistics."""
        cell = canvas.shape[1] // self.shape[0]
        cells = torch.arange(self.window)
        piece = cells * MOSAIC_PIECES // self.window
        for axis, side in enumerate(self.shape, start=1):
            spread = (cells + piece * max(side - self.window, 0) // (MOSAIC_PIECES - 1)) % side
            canvas = canvas.index_select(
                axis, (spread[:, None] * cell + torch.arange(cell)).flatten()
            )
        return canvas[None]


def blend(
    canvas: Tensor,
    grid: Grid,
    work: Work,
    batch: int,
    on_done: Callable[[int], None],
    *,
    beside: bool = False,
) -> Tensor:
    """Apply `work` to the patches of a C x H x W canvas. It may change the channels and the scale.

    The batch is halved whenever memory runs out. `on_done` hears how many patches were added.
    With `beside`, a thread adds each batch to the result while a GPU works on the next.
    """
    cell = canvas.shape[1] // grid.shape[0]
    rows, columns = grid.boundaries(0), grid.boundaries(1)
    waiting = list(itertools.product(range(len(rows)), range(len(columns))))
    total, adding = Sum(grid), None
    with ThreadPoolExecutor(1) as adder:
        while waiting:
            places, side = waiting[:batch], grid.window * cell
            patches = canvas.new_empty(len(places), len(canvas), side, side)
            for patch, (row, column) in zip(patches, places, strict=True):
                corner = (rows[row] - grid.margin) * cell, (columns[column] - grid.margin) * cell
                for outer, inner in _overlaps(canvas, patch, corner):
                    inner.copy_(outer)
            try:
                outputs = work(patches).cpu()
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_memory(error):
                    raise
                if len(patches) == 1:
                    raise MatsmithError("There is not enough memory for even one patch.") from error
                batch = len(patches) // 2
                continue
            if adding:
                adding.result()
            if beside:
                adding = adder.submit(total.add, outputs, places)
            else:
                total.add(outputs, places)
            del waiting[: len(places)]
            on_done(len(places))
        if adding:
            adding.result()
    return total.result


class Sum:
    """The weighted sum of the patches' results."""

    result: Tensor

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.weights: list[list[tuple[int, Tensor]]] = []

    @torch.inference_mode()
    def add(self, outputs: Tensor, places: list[tuple[int, int]]) -> None:
        if not self.weights:
            scale, shape = outputs.shape[2] // self.grid.window, self.grid.shape
            self.result = outputs.new_zeros(outputs.shape[1], *(side * scale for side in shape))
            self.weights = [self.grid.weights(axis, scale) for axis in (0, 1)]
        for output, (row, column) in zip(outputs, places, strict=True):
            (top, vertical), (left, horizontal) = self.weights[0][row], self.weights[1][column]
            weighted = output * (vertical[:, None] * horizontal)
            for outer, inner in _overlaps(self.result, weighted, (top, left)):
                outer.add_(inner)


def _overlaps(
    canvas: Tensor, patch: Tensor, corner: tuple[int, int]
) -> Iterator[tuple[Tensor, Tensor]]:
    """Matching views of the canvas and of a patch laid on it, cut where the patch wraps."""
    runs = (_runs(corner[axis], patch.shape[axis + 1], canvas.shape[axis + 1]) for axis in (0, 1))
    for (rows, patch_rows), (columns, patch_columns) in itertools.product(*runs):
        yield canvas[:, rows, columns], patch[:, patch_rows, patch_columns]


def _runs(start: int, length: int, side: int) -> Iterator[tuple[slice, slice]]:
    done = 0
    while done < length:
        first = (start + done) % side
        count = min(length - done, side - first)
        yield slice(first, first + count), slice(done, done + count)
        done += count
