"""How the tuned layers run in the current call. Nothing of it is left when the call ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from torch import Tensor, nn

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


@dataclass(frozen=True)
class Mode:
    wrap: bool = True
    """Circular padding, or zeros. Circular padding equals the paper's feature rolling."""
    windows: Windows = WHOLE
    statistics: NormStatistics | None = None
    """If given, each norm keeps its first input's mean and variance here, and uses them after."""


_mode: ContextVar[Mode | None] = ContextVar("mode", default=None)


def current() -> Mode:
    return _mode.get() or Mode()


@contextmanager
def running(
    *, wrap: bool, windows: Windows = WHOLE, statistics: NormStatistics | None = None
) -> Iterator[None]:
    token = _mode.set(Mode(wrap, windows, statistics))
    try:
        yield
    finally:
        _mode.reset(token)
