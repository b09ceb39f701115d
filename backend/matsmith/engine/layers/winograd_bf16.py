"""Winograd's F(2, 3) for a CPU that multiplies in bf16: 16 products for 2 x 2 outputs, not 36.

Larger tiles would round too much. These need only sums and differences, and their weights are kept
transformed, at 16/9 of the size, as oneDNN is fast only on weights that it has laid out.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from matsmith.engine.layers import kernels

MIN_CHANNELS = 320  # On narrower layers the sums cost what the products save.
BLOCK_TILES = 1024
OF_KERNEL = ((1, 0, 0), (0.5, 0.5, 0.5), (0.5, -0.5, 0.5), (0, 0, 1))


def pays(plain: kernels.Convolution) -> bool:
    """Not with AMX, whose far faster products leave the sums little to save."""
    features, (outputs, channels, taps, _) = torch.cpu.get_capabilities(), plain.weight.shape
    return (
        bool(features.get("avx512_bf16") and not features.get("amx_bf16"))
        and plain.weight.is_cpu
        and plain.dtype == torch.bfloat16
        and (taps, plain.stride) == (3, 1)
        and min(outputs, channels) >= MIN_CHANNELS
    )


class Winograd(nn.Module):
    """In place of a `kernels.Convolution`, which must not be packed yet."""

    def __init__(self, plain: kernels.Convolution) -> None:
        super().__init__()
        self.outputs, self.dtype = plain.outputs, plain.dtype
        of_kernel, taps = torch.tensor(OF_KERNEL), plain.weight.float().permute(2, 3, 0, 1)
        # The second product along each axis goes into every output once, so it takes the bias.
        self.products = nn.ModuleList(
            kernels.Linear(
                torch.tensordot(torch.outer(down, across), taps).to(plain.dtype),
                plain.bias if row == column == 1 else None,
            )
            for row, down in enumerate(of_kernel)
            for column, across in enumerate(of_kernel)
        )

    def forward(self, x: Tensor) -> Tensor:
        pixels, (rows, columns) = x.permute(0, 2, 3, 1), (side - 2 for side in x.shape[2:])
        if rows % 2 or columns % 2:
            pixels = functional.pad(pixels, (0, 0, 0, columns % 2, 0, rows % 2))
        down, across = (rows + 1) // 2, (columns + 1) // 2
        result = x.new_empty(len(x), down, 2, across, 2, self.outputs)
        step = max(BLOCK_TILES // (len(x) * across), 1)
        for top in range(0, down, step):
            self._block(pixels[:, 2 * top : 2 * (top + step) + 2], result[:, top : top + step])
        return result.flatten(3, 4).flatten(1, 2)[:, :rows, :columns].permute(0, 3, 1, 2)

    def _block(self, pixels: Tensor, place: Tensor) -> None:
        products = iter(self.products)
        lines = [
            _gather([next(products)(each) for each in _spread(line, 2)])
            for line in _spread(pixels, 1)
        ]
        for sums, column in zip(zip(*lines, strict=True), place.unbind(4), strict=True):
            _gather(sums, column.unbind(2))


def _spread(pixels: Tensor, axis: int) -> tuple[Tensor, ...]:
    a, b, c, d = pixels.unfold(axis, 4, 2).unbind(-1)
    return a - c, b + c, c - b, b - d


def _gather(sums: Sequence[Tensor], places: Sequence[Tensor] = ()) -> tuple[Tensor, Tensor]:
    """Four along an axis become two, in place unless there are other places."""
    a, b, c, d = sums
    first, second = places or (a, b)
    return torch.add(a.add_(b), c, out=first), torch.sub(b.sub_(c), d, out=second)
