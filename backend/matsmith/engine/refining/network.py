"""The detail network: two new octaves of all five maps, for a surface that it is told."""

from typing import Any

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn
from torch.nn.functional import conv2d, interpolate, leaky_relu_, pixel_shuffle

from matsmith.engine.refining.features import INPUTS
from matsmith.maps.channels import CHANNELS
from matsmith.maps.traits import TRAITS

FACTOR = 4
# Colour, relief, roughness and metallic. Relief is a height on the corners of the pixels.
OUTPUTS, RELIEF = 6, 3
NOISE = (6, 3, 2)
"""Channels of fresh noise at the input's size and after each doubling."""
REACH, FINE_REACH = 10, 3
"""In the input's pixels: how far the network sees, and how far its two doublings do."""
SLOPE = 0.2


def _conv(
    inputs: int, outputs: int, size: int = 3, gain: float = 1, bias: bool = True
) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=bias)
    nn.init.normal_(layer.weight, std=gain / (inputs * size * size) ** 0.5)
    return layer


class Sharpener(nn.Module):
    """What the input itself implies, such as a crisp edge. With no biases it scales with it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        sizes = (INPUTS - 2, width, width)
        self.layers = nn.ModuleList(_conv(n, width, gain=1.3, bias=False) for n in sizes)
        self.heads = nn.ModuleList(
            _conv(width, OUTPUTS * FACTOR**2, gain=0.03, bias=False) for _soft in (False, True)
        )

    def forward(self, inputs: Tensor) -> Tensor:
        x = leaky_relu_(self.layers[0](inputs[:, :-2]), SLOPE)
        return x + self.layers[2](leaky_relu_(self.layers[1](x), SLOPE))

    def draw(self, hidden: Tensor, *, soft: bool) -> Tensor:
        return pixel_shuffle(self.heads[soft](hidden), FACTOR)


class DetailNetwork(ModelMixin, ConfigMixin):  # type: ignore[misc]
    """`swatches` are the scans that it has learned, and `surfaces` say which of them to draw."""

    @register_to_config  # type: ignore[untyped-decorator]
    def __init__(
        self,
        swatches: list[str],
        surfaces: dict[str, Any],
        examples: int,
        widths: tuple[int, int, int] = (64, 32, 16),
        sharpener_width: int = 32,
        style_width: int = 48,
    ) -> None:
        super().__init__()
        low, middle, high = widths
        # For sharp and for soft inputs: each swatch's contrast, and the RMS of what it lacks.
        self.register_buffer("scales", torch.zeros(len(swatches), 2, 2, CHANNELS))
        # Of real sets, with the number of each one's surface in alphabetical order.
        self.register_buffer("traits", torch.zeros(examples, TRAITS))
        self.register_buffer("owners", torch.zeros(examples, dtype=torch.long))
        self.sharpener = Sharpener(sharpener_width)
        self.swatch = nn.Embedding(len(swatches), style_width)
        self.softness = nn.Embedding(2, style_width)
        self.styled = [low] * 4 + [middle] * 2 + [high]
        self.style = nn.Linear(style_width, 2 * sum(self.styled))
        nn.init.normal_(self.style.weight, std=0.015)
        self.enter, self.edges = _conv(INPUTS + NOISE[0], low), _conv(sharpener_width, low, 1, 0.5)
        self.low = nn.ModuleList(_conv(low, low, gain=gain) for gain in (1.3, 0.6) * 2)
        self.narrow = nn.ModuleList([_conv(low, middle, 1), _conv(middle, high, 1)])
        self.noise = nn.ParameterList(
            torch.randn(channels, width) * 0.3
            for channels, width in zip(NOISE[1:], widths[1:], strict=True)
        )
        self.middle = nn.ModuleList(_conv(middle, middle, gain=gain) for gain in (1.3, 0.8))
        self.high, self.leave = _conv(high, high, gain=1.3), _conv(high, OUTPUTS, gain=0.3)

    def styles(self, swatches: Tensor, *, soft: bool) -> Tensor:
        """For each swatch, a row of the scales and shifts of every layer."""
        return self.style(self.swatch(swatches) + self.softness.weight[int(soft)])

    def forward(
        self,
        inputs: Tensor,
        hidden: Tensor,
        noise: list[Tensor],
        styles: Tensor,
        shares: Tensor | None = None,
        rim: int = 0,
    ) -> Tensor:
        """The grain, in units of the swatch's own. Maps are channels-last, and noise B x H x W x C.

        `styles` has a row for each input, or for each of the 1 x K x H x W `shares` of one input.
        `rim` pixels are dropped before the doublings, which need less of it.
        """
        rows = iter(styles.split([2 * width for width in self.styled], dim=1))

        def styled(x: Tensor) -> Tensor:
            scale, shift = next(rows).to(x.dtype).chunk(2, dim=1)
            if shares is None:
                x = torch.addcmul(shift[..., None, None], x, scale[..., None, None] + 1)
                return leaky_relu_(x, SLOPE)
            # One style for each of the input's pixels, which is broadcast over its block.
            shift, scale = (
                conv2d(shares, y.T[..., None, None]).permute(0, 2, 3, 1)[:, :, None, :, None]
                for y in (shift, scale + 1)
            )
            blocks = x.permute(0, 2, 3, 1).unflatten(2, (shares.shape[3], -1))
            blocks = blocks.unflatten(1, (shares.shape[2], -1))
            blocks = torch.addcmul(shift, blocks, scale)
            return leaky_relu_(blocks, SLOPE).flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)

        def doubled(x: Tensor, level: int) -> Tensor:
            x = interpolate(self.narrow[level](x), scale_factor=2, mode="bilinear")
            pixels = x.permute(0, 2, 3, 1).reshape(-1, x.shape[1])
            pixels.addmm_(noise[level + 1].flatten(0, 2).to(x.dtype), self.noise[level].to(x.dtype))
            return pixels.view(len(x), *x.shape[2:], -1).permute(0, 3, 1, 2)

        x = self.enter(torch.cat([inputs, noise[0].permute(0, 3, 1, 2)], dim=1))
        x = x + self.edges(hidden)
        for first, second in (self.low[:2], self.low[2:]):
            x = second(styled(first(styled(x)))).add_(x)
        if rim:
            x = x[..., rim:-rim, rim:-rim]
            shares = None if shares is None else shares[..., rim:-rim, rim:-rim]
        x = doubled(x, 0)
        x = self.middle[1](styled(self.middle[0](styled(x)))).add_(x)
        x = doubled(x, 1)
        return self.leave(styled(self.high(leaky_relu_(x, SLOPE))))


def slopes(relief: Tensor) -> tuple[Tensor, Tensor]:
    """The normals' X and Y between the corners, so a row and a column fewer."""
    falling = relief[..., 1:, 1:] - relief[..., :-1, :-1]
    rising = relief[..., :-1, 1:] - relief[..., 1:, :-1]
    return (falling + rising).mul_(-0.5), (falling - rising).mul_(0.5)


def with_normals(drawn: Tensor) -> Tensor:
    """B x 6 x H x W with its relief as normals: the seven drawn channels."""
    rest = drawn[..., :-1, :-1]
    normals = torch.stack(slopes(drawn[:, RELIEF]), dim=1)
    return torch.cat([rest[:, :RELIEF], normals, rest[:, RELIEF + 1 :]], dim=1)
