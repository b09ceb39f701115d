"""One-pixel borders, wrapped or zero, on channels-last feature maps."""

from torch import Tensor


def bordered_like(x: Tensor) -> tuple[Tensor, Tensor]:
    """An empty buffer one pixel larger on each side, and the view of it that matches `x`."""
    batch, channels, rows, columns = x.shape
    buffer = x.new_empty(batch, rows + 2, columns + 2, channels).permute(0, 3, 1, 2)
    return buffer, buffer[:, :, 1:-1, 1:-1]


def fill_border(buffer: Tensor, *, wrap: bool) -> Tensor:
    for axis in (2, 3):
        for edge, opposite in ((0, -2), (-1, 1)):
            border = buffer.select(axis, edge)
            border.copy_(buffer.select(axis, opposite)) if wrap else border.zero_()
    return buffer


def pad(x: Tensor, *, wrap: bool) -> Tensor:
    buffer, inside = bordered_like(x)
    inside.copy_(x)
    return fill_border(buffer, wrap=wrap)
