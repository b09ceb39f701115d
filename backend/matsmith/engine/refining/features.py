"""What the detail network is given: maps without their broad tones, at unit contrast.

Planes are C x H x W and periodic. They hold the autoencoder's eight channels, with the colour as
log brightness and two hue differences. A pore then darkens any colour, and tints none.
"""

import math
from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor

from matsmith.maps.channels import COLOUR, HEIGHT, NORMAL_XY
from matsmith.maps.texture_set import TextureSet

BLACK = 0.1  # Added before the logarithm, which would otherwise blow up the noise of dark colours.
OPPONENT = torch.tensor([[1 / 3, 1 / 3, 1 / 3], [1 / 2, 0, -1 / 2], [-1 / 4, 1 / 2, -1 / 4]])
# Widths of Gaussian blurs, in the input's pixels.
SOFT_BLUR, TONE_BLUR, FLOW_BLUR = 0.7, 4.0, 10.0
# For each channel, a contrast too faint to see, which is not raised to 1.
FAINT = (0.006, 0.004, 0.004, 0.004, 0.004, 0.004, 0.005, 0.01)
# The channels that the network draws. Height follows from the normals.
DRAWN = [0, 1, 2, 3, 4, 6, 7]
INPUTS = 10
SURE_FLOW = 1.6  # Of at most 2.
HATCHING = 0.012  # What an autoencoder leaves in flat normals, and a network would sharpen.
MOTTLE, EDGE, MOTTLE_BLUR = 0.02, 0.025, 2.0
SOFT_SHARE = 0.85  # Of the next octave's RMS.


@dataclass(frozen=True)
class Features:
    base: Tensor
    """The planes that the detail is laid over, once they are enlarged."""
    inputs: Tensor
    """Their eight channels at unit contrast, and the two of `flow`."""
    contrast: Tensor
    """Each channel's RMS without its broad tones."""


def to_planes(channels: Tensor) -> Tensor:
    colour = torch.tensordot(OPPONENT.to(channels), (channels[COLOUR] + BLACK).log(), dims=1)
    return torch.cat([colour, channels[COLOUR.stop :]])


def to_colour(planes: Tensor) -> Tensor:
    """The inverse, for the first three."""
    return torch.tensordot(OPPONENT.inverse().to(planes), planes, dims=1).exp_().sub_(BLACK)


def features(planes: Tensor, *, soft: bool) -> Features:
    """A `soft` input has been through an autoencoder, so its finest octave is drawn anew."""
    base = blur(planes, SOFT_BLUR) if soft else planes
    inputs = base - blur(base, TONE_BLUR)
    contrast = rms(inputs)
    inputs /= torch.hypot(contrast, contrast.new_tensor(FAINT))[:, None, None]
    return Features(base, torch.cat([inputs, flow(inputs)]), contrast)


def rms(planes: Tensor) -> Tensor:
    """Of each of eight planes. X and Y of the normals share theirs, so that turning keeps it."""
    power = torch.linalg.vector_norm(planes, dim=2).square().mean(dim=1) / planes.shape[2]
    power[NORMAL_XY] = power[NORMAL_XY].mean()
    return power.sqrt()


def flow(inputs: Tensor) -> Tensor:
    """Which way the grain runs: the structure tensor's doubled angle, as long as it is sure."""
    planes = inputs[[0, HEIGHT]]
    across = planes.roll(-1, 2) - planes.roll(1, 2)
    down = planes.roll(-1, 1) - planes.roll(1, 1)
    tensor = [across * across, down * down, 2 * across * down]
    xx, yy, xy = blur(torch.stack([each.sum(dim=0) for each in tensor]), FLOW_BLUR)
    return torch.stack([xx - yy, xy]) * (2 / (xx + yy + 0.05))


def comb(directions: Tensor) -> None:
    """Make a `flow` sure everywhere, in place. Where it is not, it follows the whole tile's."""
    directions += 2 * directions.mean(dim=(1, 2), keepdim=True)
    directions *= SURE_FLOW / (torch.hypot(*directions) + 1e-3)


def blur(planes: Tensor, width: float) -> Tensor:
    rows, columns = planes.shape[1:]
    down = torch.fft.fftfreq(rows, device=planes.device)[:, None]
    across = torch.fft.rfftfreq(columns, device=planes.device)
    gain = torch.exp(-2 * (math.pi * width) ** 2 * (down**2 + across**2))
    return torch.stack(
        [torch.fft.irfft2(torch.fft.rfft2(plane).mul_(gain), (rows, columns)) for plane in planes]
    )


def enlarge(planes: Tensor, factor: int) -> Tensor:
    """By Catmull-Rom, less the rim of two pixels that it reads."""
    for axis in (2, 1):
        length = planes.shape[axis] - 4
        result = planes.new_empty(*planes.shape[:axis], length, factor, *planes.shape[axis + 1 :])
        for phase, place in enumerate(result.unbind(axis + 1)):
            centre = 2 + (phase + 0.5) / factor - 0.5
            first, *others = range(int(centre) - 1, int(centre) + 3)
            torch.mul(planes.narrow(axis, first, length), cubic(centre - first), out=place)
            for tap in others:
                place.add_(planes.narrow(axis, tap, length), alpha=cubic(abs(centre - tap)))
        planes = result.flatten(axis, axis + 1)
    return planes


def cubic(d: float) -> float:
    """Catmull-Rom's weight at a distance of up to 2."""
    return (1.5 * d - 2.5) * d * d + 1 if d < 1 else ((2.5 - 0.5 * d) * d - 4) * d + 2


def without_mottle(planes: Tensor, faint: float) -> tuple[Tensor, Tensor]:
    """Smooths what varies by less than `faint`. Also returns the local variance."""
    mean = blur(planes, MOTTLE_BLUR)
    variance = blur((planes - mean).square_(), MOTTLE_BLUR)
    return torch.lerp(mean, planes, variance / (variance + faint**2)), variance


def cleaned(planes: Tensor) -> Tensor:
    """Without mottle, and with each `EDGE` steepened as far as it can be with no overshoot."""
    smooth, variance = without_mottle(planes, MOTTLE)
    steeper = (smooth - blur(smooth, MOTTLE_BLUR)) * variance / (variance + EDGE**2)
    smooth[:HEIGHT] += steeper[:HEIGHT]
    rows, columns = map(range, planes.shape[1:])
    return smooth.clamp_(*local_range(window(planes, columns, rows, 2), 5))


def local_range(planes: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """The least and the greatest in each square of that side."""

    def least(x: Tensor) -> Tensor:
        for axis in (1, 2):
            x = reduce(torch.minimum, x.unfold(axis, side, 1).unbind(-1))
        return x

    return least(planes), -least(-planes)


def is_soft(maps: TextureSet) -> bool:
    """Whether the finest octave is as weak as an autoencoder leaves it."""
    step = slice(None, 512)
    planes = torch.stack([torch.from_numpy(plane[step, step]) for plane in maps.planes()[:5]])
    smooth = blur(planes, SOFT_BLUR)
    finest, next_ = (
        x[:, 4:-4, 4:-4].square().mean() for x in (planes - smooth, smooth - blur(smooth, 1.5))
    )
    return bool(finest < SOFT_SHARE**2 * next_)


def window(planes: Tensor, columns: range, rows: range, rim: int) -> Tensor:
    """With a rim that wraps."""
    for axis, span in ((1, rows), (2, columns)):
        start, stop = span.start - rim, span.stop + rim
        if start >= 0 and stop <= planes.shape[axis]:
            planes = planes.narrow(axis, start, stop - start)
        else:
            places = torch.arange(start, stop, device=planes.device) % planes.shape[axis]
            planes = planes.index_select(axis, places)
    return planes
