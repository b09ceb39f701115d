"""A photo's brightness in bands of scale, with the filtered copies that slopes are made of.

To first order, the slopes of a lit surface are a linear filter of its picture. Where hollows are
dark, they are the picture's gradient. Under a sun, they are the picture itself along the light, and
follow from it across the light. All of these are sums of a band's Riesz transforms.
"""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pixel_unshuffle

BLACK = 0.04  # Added to sRGB values before their logarithm, as a camera's noise hides what is less.
BLURS = (0, 0.7, 1.5, 3.5, 9)
"""The Gaussians between which the bands lie, in pixels."""
BANDS = len(BLURS) - 1
CELL = 4
FEATURES = CELL**2 + 6 + 10 * BANDS
FAINT = 0.015  # A contrast that is mostly noise.


class Bands(NamedTuple):
    """The first five are B x BANDS x H x W, in units of `contrast`."""

    plain: Tensor
    x: Tensor
    y: Tensor
    xx: Tensor
    xy: Tensor
    contrast: Tensor
    features: Tensor
    """B x FEATURES x H/CELL x W/CELL: what tells shading from colour, and the light's direction."""


def analyse(photo: Tensor) -> Bands:
    """For B x 3 x H x W sRGB tiles in 0..1."""
    log, (rows, columns) = (photo.float().contiguous() + BLACK).log(), photo.shape[2:]
    right = torch.fft.rfftfreq(columns, device=photo.device)
    up = -torch.fft.fftfreq(rows, device=photo.device)[:, None]
    radius = torch.hypot(right, up).clamp(min=1e-9)
    blurs = [torch.exp(-2 * (torch.pi * width * radius) ** 2) for width in BLURS]
    windows = torch.stack([sharp - soft for sharp, soft in pairwise(blurs)])

    def filtered(spectrum: Tensor, gain: Tensor) -> Tensor:
        return torch.fft.irfft2(spectrum * gain, (rows, columns))

    spectra = torch.fft.rfft2(log)
    detail = filtered(spectra, 1 - blurs[-1])
    grey = detail.mean(dim=1, keepdim=True)
    contrast = (grey.square().mean((2, 3), keepdim=True) + FAINT**2).sqrt()
    spectrum, cos, sin = spectra.mean(dim=1, keepdim=True) / contrast, right / radius, up / radius
    turns = (1, 1j * cos, 1j * sin, cos * cos, cos * sin)
    plain, x, y, xx, xy = (filtered(spectrum, windows * turn) for turn in turns)

    def pooled(values: Tensor) -> Tensor:
        return avg_pool2d(values, CELL)

    wide, tall, warmth = pooled(x * x), pooled(y * y), (detail[:, :1] - detail[:, 2:]) / contrast
    local = wide + tall + pooled(plain * plain) + 1e-3
    overall = local.mean((2, 3), keepdim=True)
    features = [
        pixel_unshuffle(grey / contrast, CELL),
        pooled(photo.float()) * 3 - 1.5,
        (contrast.log() + 2.5).expand_as(local[:, :1]),
        pooled(warmth) * 2,
        (pooled(warmth * warmth) + 1e-3).log() / 2 + 1.5,
        (local / overall).log(),
        (overall.log() + 1.5).expand_as(local),
        (wide - tall) / local * 3,
        pooled(x * y) / local * 6,
        pooled(plain * plain * plain) / (local * overall.sqrt()),
        pooled(plain * warmth) / local * 2,
        # A lit slope and the shadow beside it are not each other's negatives.
        *(pooled(plain * plain * each) / (local * overall.sqrt()) * 3 for each in (x, y)),
        *(pooled(each) / overall.sqrt() * 2 for each in (x, y)),
    ]
    return Bands(plain, x, y, xx, xy, contrast, torch.cat(features, dim=1).clamp(-6, 6))
