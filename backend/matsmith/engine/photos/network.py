"""The photo network: the light to divide out of a photo, and its surface's relief and roughness."""

from itertools import pairwise
from typing import NamedTuple

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn
from torch.nn.functional import interpolate, layer_norm, pad, pixel_shuffle, silu

from matsmith.engine.photos.bands import BANDS, CELL, FEATURES, analyse

STRIDE = 16
"""A photo's sides must be multiples of this."""
SMOOTH = [BANDS] * 6 + [3, 1]
"""For each cell: six weights of the bands, a tint and the roughness."""


class Estimate(NamedTuple):
    gain: Tensor
    """B x 3 x H x W: the logarithm of the unlit colour over the photo's, each sRGB plus `BLACK`."""
    normal_xy: Tensor
    roughness: Tensor
    light: Tensor
    """B x 2: where the light comes from, right and up. It is shorter for a more even light."""


def _conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, gain: float = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, padding_mode="circular")
    nn.init.normal_(layer.weight, std=gain / (inputs * size * size) ** 0.5)
    return layer


class Block(nn.Module):
    def __init__(self, width: int, context: int = 0) -> None:
        super().__init__()
        self.first, self.second = _conv(width, width), _conv(width, width, gain=0.4)
        if context:
            self.style = nn.Linear(context, 2 * width)

    def forward(self, x: Tensor, context: Tensor | None = None) -> Tensor:
        # Without the norm, units die on usual photos and blow up on those of great contrast.
        hidden = self.first(layer_norm(x.permute(0, 2, 3, 1), x.shape[1:2]).permute(0, 3, 1, 2))
        if context is not None:
            scale, shift = self.style(context)[..., None, None].chunk(2, dim=1)
            hidden = hidden * 2 * (2 * scale).sigmoid() + shift
        return x + self.second(silu(hidden))


class PhotoNetwork(ModelMixin, ConfigMixin):  # type: ignore[misc]
    """A U-Net that wraps, at a quarter of the photo's size. It says how much of each of the photo's
    bands is relief there, and lit from where, and draws what no filter gives, such as joints.

    Shading means nothing until the light is known, so the whole photo steers the way up.
    """

    @register_to_config  # type: ignore[untyped-decorator]
    def __init__(self, widths: tuple[int, int, int] = (48, 72, 96), context: int = 128) -> None:
        super().__init__()
        steps, summed = list(pairwise(widths)), FEATURES + sum(widths)
        self.enter = nn.ModuleList(
            [_conv(FEATURES, widths[0], 1), *(_conv(a, b, stride=2) for a, b in steps)]
        )
        self.down = nn.ModuleList(Block(width) for width in widths)
        self.summary = nn.Sequential(
            nn.Linear(summed, context), nn.SiLU(), nn.Linear(context, context), nn.SiLU()
        )
        self.light = nn.Linear(context, 2)
        self.up = nn.ModuleList(Block(width, context) for width in widths)
        self.narrow = nn.ModuleList(_conv(b, a, 1, gain=0.5) for a, b in steps)
        self.overall = nn.Linear(context, sum(SMOOTH))
        self.smooth = _conv(widths[0], sum(SMOOTH), 1, gain=0.05)
        self.drawn = _conv(widths[0], 3 * CELL**2, 1, gain=0.05)

    def forward(self, photo: Tensor) -> Estimate:
        """For B x 3 x H x W sRGB tiles in 0..1."""
        with torch.autocast(photo.device.type, enabled=False):
            bands = analyse(photo)
        x, levels = bands.features.contiguous(memory_format=torch.channels_last), []
        for enter, block in zip(self.enter, self.down, strict=True):
            levels.append(x := block(enter(x)))
        means = [level.permute(0, 2, 3, 1).relu().mean((1, 2)) for level in levels]
        context = self.summary(torch.cat([bands.features.mean((2, 3)) * 2, *means], dim=1))
        x = self.up[-1](levels.pop(), context)
        for narrow, block in zip(self.narrow[::-1], self.up[-2::-1], strict=True):
            x = block(levels.pop() + interpolate(narrow(x), scale_factor=2.0), context)
        smooth = (self.smooth(x) + self.overall(context)[..., None, None]).float().contiguous()
        deep, right, up, plain_x, plain_y, shade, tint, roughness = smooth.split(SMOOTH, dim=1)
        found = (
            _weighed((deep, bands.x), (right, bands.xx), (up, bands.xy), (plain_x, bands.plain)),
            # The second transform upwards is the band less that to the right.
            _weighed(
                (deep, bands.y), (right, bands.xy), (-up, bands.xx), (up + plain_y, bands.plain)
            ),
            _weighed((shade * bands.contrast * 4, bands.plain)),
        )
        drawn = pixel_shuffle(self.drawn(x).float().contiguous(), CELL)
        normal_xy, gain = ((torch.stack(found, dim=1) + drawn / 2) / 6).split([2, 1], dim=1)
        return Estimate(
            gain + _enlarged(tint / 8),
            normal_xy,
            _enlarged(roughness / 4 + 0.6),
            self.light(context).float(),
        )


def _weighed(*terms: tuple[Tensor, Tensor]) -> Tensor:
    """The sum of bands, each times its weights by cell. One at a time, as a bake's are large."""
    return torch.stack([(_enlarged(weights) * each).sum(dim=1) for weights, each in terms]).sum(0)


def _enlarged(cells: Tensor) -> Tensor:
    """To pixels, linearly and round the wrap."""
    wide = interpolate(pad(cells, (1, 1, 1, 1), "circular"), scale_factor=CELL, mode="bilinear")
    return wide[..., CELL:-CELL, CELL:-CELL]
