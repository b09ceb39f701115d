"""Winograd's convolution (Lavin and Gray, 2016), in matrix products.

On a tile, a convolution is `A (G w * B x)`: the kernel and the input are evaluated at a few points,
multiplied, and interpolated back. A 4 x 4 tile of a 3 x 3 kernel then takes 36 products, not 144.
The weights are transformed at each use, a few at a time, as kept they would be four times as large.
"""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

POINTS = (0, 1, -1, 2, -0.5, -2, 0.5)  # And infinity. In this order the first five round least.
BLOCK_TILES = 256
MIN_WEIGHTS_AT_ONCE = 2**15
# Transforms cost more than they save on narrow layers, and on maps of too few tiles.
MIN_CHANNELS, MIN_PIXELS, MIN_PIXELS_FOR_4 = 128, 16 * 16, 20 * 20
MIN_COLUMNS_FOR_6 = 128


def pays(x: Tensor, weight: Tensor) -> bool:
    """For a stride of 1. Half precision would round too much."""
    (outputs, channels, taps, _), (_, _, rows, columns) = weight.shape, x.shape
    return (
        x.is_cpu
        and x.dtype == torch.float32
        and taps in (2, 3)
        and min(outputs, channels) >= MIN_CHANNELS
        and (rows - 2) * (columns - 2) >= (MIN_PIXELS if taps == 3 else MIN_PIXELS_FOR_4)
    )


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`conv2d` without padding. The maps and the weights are channels-last."""
    outputs, channels, taps, _ = weight.shape
    rows, columns = (side - taps + 1 for side in x.shape[2:])
    step = 6 if columns >= MIN_COLUMNS_FOR_6 else 4 if rows * columns >= MIN_PIXELS_FOR_4 else 2
    side, down, across = step + taps - 1, -(-rows // step), -(-columns // step)
    of_input, of_kernel, to_output = (each.to(x) for each in _transforms(step, taps))
    pixels = x.permute(0, 2, 3, 1)
    if rows % step or columns % step:
        pixels = functional.pad(pixels, (0, 0, 0, -columns % step, 0, -rows % step))
    # side x side x B x down x across x C
    tiles = pixels.unfold(1, side, step).unfold(2, side, step).permute(4, 5, 0, 1, 2, 3)
    result = x.new_empty(len(x), down, step, across, step, outputs)
    blocks = -(-len(x) * down * across // BLOCK_TILES)
    strips = tiles.tensor_split(min(blocks, down), 3), result.tensor_split(min(blocks, down), 1)
    kernels = weight.permute(0, 2, 3, 1).flatten(1, 2)
    for block, place in zip(*strips, strict=True):
        inputs = _on_both_axes(of_input, block.contiguous()).view(side**2, -1, channels)
        # As many weights at once as there are inputs, so that neither leaves the cache for long.
        width = max(inputs.shape[1], MIN_WEIGHTS_AT_ONCE // channels, 32) // 32 * 32
        for first in range(0, outputs, width):
            some = slice(first, first + width)
            weights = _on_each(of_kernel, kernels[some]).permute(1, 2, 0)
            sums = _on_both_axes(to_output, torch.bmm(inputs, weights))
            sums = sums.view(step, step, *block.shape[2:5], -1).permute(2, 3, 0, 4, 1, 5)
            torch.add(sums, 0 if bias is None else bias[some], out=place[..., some])
    return result.flatten(3, 4).flatten(1, 2)[:, :rows, :columns].permute(0, 3, 1, 2)


def _on_both_axes(matrix: Tensor, tiles: Tensor) -> Tensor:
    """Of tiles whose two axes come first."""
    count, side = matrix.shape
    return _on_each(matrix, (matrix @ tiles.view(side, -1)).view(count, side, -1))


def _on_each(matrix: Tensor, batch: Tensor) -> Tensor:
    return torch.bmm(matrix.expand(len(batch), -1, -1), batch)  # matmul would copy the batch.


@cache
def _transforms(step: int, taps: int) -> tuple[Tensor, Tensor, Tensor]:
    """Toom and Cook's matrices: B and A for one axis, and G for both."""
    side = step + taps - 1
    points = torch.tensor(POINTS[: side - 1], dtype=torch.float64)

    def powers(count: int) -> Tensor:
        return torch.cat([points[:, None] ** torch.arange(count), torch.eye(count)[-1:]])

    return powers(side).inverse().T, torch.kron(powers(taps), powers(taps)), powers(step).T
