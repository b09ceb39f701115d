"""How the tuned layers run in the current call. Nothing of it is left when the call ends."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

LEAST_WEIGHT = 0.002  # A region of a cell or two borrows its statistics from the rest.

NormStatistics = dict[nn.Module, tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class Windows:
    """How attention divides a canvas that is larger than the network's own."""

    count: tuple[int, int] = (1, 1)
    shift: tuple[float, float] = (0, 0)
    """As a share of each side."""

    def split(self, x: Tensor) -> Tensor:
        """A B x C x H x W map as windows x tokens x C."""
        x = x.permute(0, 2, 3, 1)
        if self.count != (1, 1):
            x = x.roll(self._steps(x, 1), (1, 2)).unflatten(2, (self.count[1], -1))
            x = x.unflatten(1, (self.count[0], -1)).transpose(2, 3).flatten(0, 2)
        return x.flatten(1, 2).contiguous()

    def join(self, tokens: Tensor, like: Tensor) -> Tensor:
        (batch, _, rows, columns), (down, across) = like.shape, self.count
        x = tokens.view(batch, down, across, rows // down, columns // across, -1)
        x = x.transpose(2, 3).reshape(batch, rows, columns, -1)
        return (x if self.count == (1, 1) else x.roll(self._steps(x, -1), (1, 2))).permute(
            0, 3, 1, 2
        )

    def _steps(self, x: Tensor, sign: int) -> list[int]:
        return [
            sign * int(share * side) for share, side in zip(self.shift, x.shape[1:3], strict=True)
        ]


WHOLE = Windows()


@dataclass(frozen=True, eq=False)
class Region:
    """A second condition for a part of the canvas, in the same pass.

    A condition reaches each place only through terms that depend on no other place: the
    cross-attention, and in some UNets the time embedding. So those terms can be mixed by a mask.
    """

    share: Tensor
    """1 x 1 x H x W, at the latents' size: 1 where the second condition holds."""
    tokens: Tensor
    time_shift: Tensor | None
    """What it adds to the time embedding, less what the first condition does."""

    def share_for(self, x: Tensor) -> Tensor:
        return nn.functional.adaptive_avg_pool2d(self.share, (x.shape[2], x.shape[3]))

    def normalise(self, x: Tensor, norm: nn.GroupNorm) -> Tensor:
        """A group norm with statistics for each side, or each would take on the other's colour."""
        share = self.share_for(x).float().flatten()
        sides = torch.stack([1 - share, share])
        weights = nn.functional.normalize(sides + LEAST_WEIGHT, p=1)
        tokens, width = WHOLE.split(x).float(), x.shape[1] // norm.num_groups
        mean, square = (  # B x 2 x C
            (weights @ each).unflatten(2, (-1, width)).mean(dim=3).repeat_interleave(width, dim=2)
            for each in (tokens, tokens.square())
        )
        scale = norm.weight * ((square - mean.square()).clamp_min(0) + norm.eps).rsqrt()
        normed = (sides.T @ (norm.bias - mean * scale)).addcmul_(tokens, sides.T @ scale)
        return WHOLE.join(normed.to(x.dtype), x)


@dataclass(frozen=True)
class Mode:
    wrap: bool = True
    """Circular padding, or zeros. Circular padding equals the paper's feature rolling."""
    windows: Windows = WHOLE
    statistics: NormStatistics | None = None
    """If given, each norm keeps its first input's mean and variance here, and uses them after."""
    region: Region | None = None


_mode: ContextVar[Mode | None] = ContextVar("mode", default=None)


def current() -> Mode:
    return _mode.get() or Mode()


def running(
    *, wrap: bool, windows: Windows = WHOLE, statistics: NormStatistics | None = None
) -> AbstractContextManager[None]:
    return _setting(Mode(wrap, windows, statistics))


def within(region: Region | None) -> AbstractContextManager[None]:
    return _setting(replace(current(), region=region))


@contextmanager
def _setting(mode: Mode) -> Iterator[None]:
    token = _mode.set(mode)
    try:
        yield
    finally:
        _mode.reset(token)
