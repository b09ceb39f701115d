"""One-pixel borders, wrapped or zero, on channels-last feature maps."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

LARGE_BYTES, BAND_BYTES = 24 * 2**20, 9 * 2**20
ROW_STEP = 12  # Whole Winograd tiles of each size.


def bordered_like(x: Tensor, dtype: torch.dtype | None = None) -> tuple[Tensor, Tensor]:
    """An empty buffer one pixel larger on each side, and the view of it that matches `x`."""
    batch, channels, rows, columns = x.shape
    buffer = x.new_empty(batch, rows + 2, columns + 2, channels, dtype=dtype).permute(0, 3, 1, 2)
    return buffer, buffer[:, :, 1:-1, 1:-1]


def fill_border(buffer: Tensor, *, wrap: bool, axes: tuple[int, ...] = (2, 3)) -> Tensor:
    for axis in axes:
        for edge, opposite in ((0, -2), (-1, 1)):
            border = buffer.select(axis, edge)
            border.copy_(buffer.select(axis, opposite)) if wrap else border.zero_()
    return buffer


def pad(x: Tensor, *, wrap: bool) -> Tensor:
    buffer, inside = bordered_like(x)
    inside.copy_(x)
    return fill_border(buffer, wrap=wrap)


def is_large(x: Tensor) -> bool:
    """On a CPU, each whole copy of such a map costs page faults and a trip through main memory."""
    return x.is_cpu and len(x) == 1 and x.nbytes > LARGE_BYTES


def bands(
    x: Tensor, write: Callable[[Tensor, Tensor], object], dtype: torch.dtype, *, wrap: bool
) -> Iterator[tuple[slice, Tensor]]:
    """Runs of rows that fit the cache, each with the border that the whole map would give it.

    `write(source, place)` puts a function of some rows in their place.
    """
    height = x.shape[2]
    count = max(round(BAND_BYTES * height / x.nbytes / ROW_STEP), 1) * ROW_STEP
    for top in range(0, height, count):
        bottom = min(top + count, height)
        buffer, _ = bordered_like(x[:, :, top:bottom], dtype)
        inside, first, last = buffer[..., 1:-1], max(top - 1, 0), min(bottom + 1, height)
        write(x[:, :, first:last], inside[:, :, first - top + 1 : last - top + 1])
        for missing, edge, far in ((top == 0, 0, height - 1), (bottom == height, -1, 0)):
            if missing:
                place = inside[:, :, edge].unsqueeze(2)
                write(x[:, :, far : far + 1], place) if wrap else place.zero_()
        yield slice(top, bottom), fill_border(buffer, wrap=wrap, axes=(3,))
