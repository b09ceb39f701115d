"""One pass of the detail network over a periodic canvas.

Each tile is read with all that the network can see around it, so tiles meet exactly and need no
blending. The device holds the input and one tile of the output.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from matsmith.contract.recipe import Size
from matsmith.contract.surfaces import Surface
from matsmith.engine.refining import edges, features
from matsmith.engine.refining.amounts import grain_amount
from matsmith.engine.refining.choosing import Region
from matsmith.engine.refining.network import (
    FACTOR,
    FINE_REACH,
    NOISE,
    REACH,
    RELIEF,
    DetailNetwork,
    slopes,
)
from matsmith.maps.channels import COLOUR, HEIGHT, NORMAL_XY, ROUGHNESS
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import TextureSet

# Noise is read from tables, whose prime sides keep its three scales from repeating together.
NOISE_SIDES = (1021, 1019, 1013)
OUTPUT_CHANNELS = [0, 1, 2, 3, 6, 7]  # Whose scale each of the network's outputs has.
MIN_DEPTH = 0.003  # A flatter height map says too little of its own scale.


@dataclass(frozen=True)
class Layer:
    """A region, as the network draws it."""

    swatch: int
    region: Region
    grain: float
    surface: Surface


class Pass:
    def __init__(
        self,
        network: DetailNetwork,
        scales: Tensor,
        maps: TextureSet,
        layers: list[Layer],
        size: Size,
        depth: float,
        generator: torch.Generator,
        *,
        soft: bool,
        blurred_edges: bool,
    ) -> None:
        """`size` is the least that it has to give, and `depth` the height's, in tile widths."""
        self.network, self.soft, device = network, soft, network.device
        self.factors = [
            next(n for n in (1, 2, FACTOR) if n * a >= b)
            for a, b in zip(maps.size, size, strict=True)
        ]
        self.size = (maps.size[0] * self.factors[0], maps.size[1] * self.factors[1])
        planes = features.to_planes(torch.stack([*map(torch.from_numpy, maps.planes())]).to(device))
        if layers[0].surface.clean:
            planes = features.cleaned(planes)
        elif soft:
            planes[NORMAL_XY] = features.without_mottle(planes[NORMAL_XY], features.HATCHING)[0]
        self.unblurred = planes if layers[0].surface.clean else None
        self.given = features.features(planes, soft=soft)
        self.pull = edges.pull_of(self.given.base) if blurred_edges else None
        if layers[0].surface.directional:
            features.comb(self.given.inputs[-2:])
        contrast, scales = self.given.contrast, scales[:, int(soft)]
        self.gains = torch.stack(
            [grain_amount(contrast, scales, each.swatch) * each.grain for each in layers]
        )[:, OUTPUT_CHANNELS]
        swatches = torch.tensor([layer.swatch for layer in layers], device=device)
        self.styles = network.styles(swatches, soft=soft)

        def stacked(planes: list[Map]) -> Tensor:
            return torch.stack([torch.from_numpy(resize(x, *maps.size)) for x in planes]).to(device)

        self.grains = stacked([layer.region.grain for layer in layers])
        self.shares = stacked([layer.region.share for layer in layers]) if layers[1:] else None
        self.noise = []
        for level, (channels, most) in enumerate(zip(NOISE, NOISE_SIDES, strict=True)):
            shape = (*(min(side << level, most) for side in planes.shape[1:]), channels)
            table = torch.rand(shape, generator=generator).sub_(0.5).mul_(12**0.5)
            self.noise.append(table.to(device, network.dtype))
        # Relief is in pixels, for normals that span 1 and not 2.
        self.height_per_relief = 2 / (max(depth, MIN_DEPTH) * FACTOR * maps.size[0])

    def draw(self, columns: range, rows: range, result: TextureSet) -> None:
        """The tile over these pixels of the input, into its place."""
        across, down = self.factors
        place = (
            slice(rows.start * down, rows.stop * down),
            slice(columns.start * across, columns.stop * across),
        )
        for plane, drawn in zip(result.planes(), self._tile(columns, rows), strict=True):
            torch.from_numpy(plane[place]).copy_(drawn)

    def middle(self, side: int) -> TextureSet:
        columns, rows = (
            range((length - side) // 2 // factor, (length + side) // 2 // factor)
            for length, factor in zip(self.size, self.factors, strict=True)
        )
        tile = self._tile(columns, rows).numpy()
        result = TextureSet.empty(tile.shape[2], tile.shape[1])
        for plane, drawn in zip(result.planes(), tile, strict=True):
            plane[:] = drawn
        return result

    def _tile(self, columns: range, rows: range) -> Tensor:
        """Its eight channels, on the CPU."""
        if self.pull is None:
            tile = features.enlarge(features.window(self.given.base, columns, rows, 2), FACTOR)
        else:
            tile = edges.enlarge_crisply(self.given.base, self.pull, columns, rows, FACTOR)
        drawn = self._drawn(columns, rows)
        inside = drawn[:, :-1, :-1]
        tile[COLOUR] += inside[:RELIEF]
        _tilt(tile[NORMAL_XY], slopes(drawn[RELIEF]))
        pairs = drawn[RELIEF, 1:] + drawn[RELIEF, :-1]
        tile[HEIGHT].add_(pairs[:, 1:] + pairs[:, :-1], alpha=self.height_per_relief / 4)
        tile[ROUGHNESS:] += inside[RELIEF + 1 :]
        if self.unblurred is not None:
            _stop_ringing(tile, features.window(self.unblurred, columns, rows, 2))
        tile[COLOUR] = features.to_colour(tile[COLOUR])
        tile.clamp_(0, 1)
        pooled = [FACTOR // factor for factor in reversed(self.factors)]
        return (tile if pooled == [1, 1] else avg_pool2d(tile, pooled)).cpu()

    def _drawn(self, columns: range, rows: range) -> Tensor:
        """The network's six outputs in the planes' units, with one more row and column."""
        network = self.network
        inputs = features.window(self.given.inputs, columns, rows, REACH)[None]
        inputs = inputs.to(network.dtype, memory_format=torch.channels_last)
        hidden = network.sharpener(inputs)

        def inside(x: Tensor, rim: int) -> Tensor:
            first = FACTOR * rim
            return x[0, :, first : 1 - first, first : 1 - first]

        near = (..., slice(REACH - 2, 2 - REACH), slice(REACH - 2, 2 - REACH))
        crisp = network.sharpener.draw(hidden[near], soft=self.soft)
        if self.unblurred is not None:  # With no grain over it, a ripple on the input's grid shows.
            crisp = avg_pool2d(avg_pool2d(crisp, FACTOR, 1, FACTOR // 2), 2, 1)
        crisp = inside(crisp, 2)
        drawn = crisp.new_empty(crisp.shape, dtype=torch.float32)
        torch.mul(crisp, self.given.contrast[OUTPUT_CHANNELS, None, None], out=drawn)
        if not self.gains.any():
            return drawn
        noise = [self._noise(level, columns, rows) for level in range(len(NOISE))]
        gains = torch.tensordot(
            self.gains.T, features.window(self.grains, columns, rows, 2), dims=1
        )
        gains, shares = inside(interpolate(gains[None], scale_factor=FACTOR), 2), None
        if self.shares is not None:
            shares = features.window(self.shares, columns, rows, REACH)[None]
            shares = shares.to(network.dtype, memory_format=torch.channels_last)
        grain = network(inputs, hidden, noise, self.styles, shares, REACH - FINE_REACH)
        return drawn.addcmul_(inside(grain, FINE_REACH), gains)

    def _noise(self, level: int, columns: range, rows: range) -> Tensor:
        table, rim = self.noise[level], FINE_REACH if level else REACH
        for axis, span in enumerate((rows, columns)):
            places = torch.arange(span.start - rim << level, span.stop + rim << level)
            places = places % (self.given.base.shape[axis + 1] << level) % table.shape[axis]
            if (places.diff() == 1).all():
                table = table.narrow(axis, int(places[0]), len(places))
            else:
                table = table.index_select(axis, places.to(table.device))
        return table[None]


def _tilt(normals: Tensor, by: tuple[Tensor, Tensor]) -> None:
    """Add to red and green in place, but as to slopes, so that no normal tips into the surface."""
    x, y = normals.sub_(0.5)
    before = torch.addcmul(x * x, y, y)
    x += by[0]
    y += by[1]
    growth = torch.addcmul(x * x, y, y).sub_(before).clamp_(min=0)
    normals.mul_(growth.mul_(4).add_(1).rsqrt_()).add_(0.5)


def _stop_ringing(tile: Tensor, given: Tensor) -> None:
    """Keep each pixel within the range of the input's around it. Grain would hide a halo."""
    low, high = (
        interpolate(bound[None], scale_factor=FACTOR, mode="bilinear")
        for bound in features.local_range(given, 3)
    )
    inside = (0, ..., slice(FACTOR, -FACTOR), slice(FACTOR, -FACTOR))
    tile.clamp_(low[inside], high[inside])
