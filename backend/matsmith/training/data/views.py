"""Many different tiles from one set: zoomed, cut where the pattern repeats, mirrored, repainted.

The networks train on whole tiles with circular padding, so a crop has to wrap too. Zooming to a
common feature size spares a small model from learning a brick at every scale.
"""

import numpy as np

from matsmith.maps.channels import COLOUR, HEIGHT, NORMAL_XY
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import TextureSet
from matsmith.training.data import colours

WAVELENGTHS_PER_TILE = 18
MIN_ZOOMED_SHARE = 0.36
CUT_TOLERANCE = 0.22
OVERLAP = 0.1


class Views:
    """Draws side x side x 8 tiles of one material."""

    def __init__(self, material: TextureSet, side: int, *, zoom: bool) -> None:
        self.side = side
        channels = material.channels()
        slope = float(channels[..., NORMAL_XY].std(axis=(0, 1)).mean()) * 2
        # Height has no unit. Its contrast follows the relief, or flat sets would be loud noise.
        gain = 0.16 * np.tanh(slope / 0.12) / max(float(material.height.std()), 0.02)
        channels[..., HEIGHT] = (material.height - material.height.mean()) * gain + 0.5
        self.channels = resize(channels, 2 * side, 2 * side)
        share = WAVELENGTHS_PER_TILE * wavelength(self.channels[..., :5])
        self.share = max(share, MIN_ZOOMED_SHARE) if zoom else 1.0

    def draw(self, rng: np.random.Generator, *, repainted: bool = False) -> Map:
        source = len(self.channels)
        tile = np.roll(self.channels, rng.integers(source, size=2).tolist(), axis=(0, 1))
        if self.share * (1 + CUT_TOLERANCE + OVERLAP) < 1:
            for _ in range(2):
                tile = cut_periodic(tile, round(self.share * source)).swapaxes(0, 1)
        # The roll moves the blended strip off the edge, where it would line up with the latents.
        tile = np.roll(tile, rng.integers(source, size=2).tolist(), axis=(0, 1))
        tile = resize(tile, self.side, self.side)
        tile[..., HEIGHT] += 0.5 - tile[..., HEIGHT].mean()
        if rng.random() < 0.5:
            tile = mirror(tile)
        if repainted:
            target = colours.named(rng.choice(list(colours.PALETTE)))
            target = colours.shade(target, rng.normal(0, 0.2)) + rng.normal(0, 3, 3)
            tile[..., COLOUR] = colours.repaint(tile[..., COLOUR], target.astype(np.float32))
        return np.clip(tile, 0, 1)


def wavelength(channels: Map) -> float:
    """The typical size of a tile's features, in tile widths: a power-weighted geometric mean."""
    side = len(channels)
    power = (np.abs(np.fft.rfft2(channels, axes=(0, 1))) ** 2).sum(axis=-1)
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)) * side
    band = frequency >= 3  # Longer waves are stains, which say nothing of the pattern's scale.
    return float(np.exp(-np.average(np.log(frequency[band]), weights=power[band] + 1e-12)))


def cut_periodic(tile: Map, rows: int) -> Map:
    """About `rows` rows from the top, cut where they best repeat and blended so that they wrap."""
    overlap = max(round(rows * OVERLAP), 2)
    probe = tile[:, ::4] - tile.mean(axis=(0, 1))
    # The whole tile's autocorrelation knows the lattice, even where the overlap holds no joint.
    repeats = np.fft.irfft((np.abs(np.fft.rfft(probe, axis=0)) ** 2).sum(axis=(1, 2)), len(tile))

    def mismatch(n: int) -> float:
        local = np.square(probe[n : n + overlap] - probe[:overlap]).mean() / 2
        return float(local - 2 * repeats[n] / probe.size)

    shortest, longest = round(rows * (1 - CUT_TOLERANCE)), round(rows * (1 + CUT_TOLERANCE))
    rows = min(range(shortest, longest + 1), key=mismatch)
    head, tail = tile[:overlap], tile[rows : rows + overlap]
    weight = ((np.arange(overlap, dtype=np.float32) + 0.5) / overlap)[:, None, None]
    blended = head * weight + tail * (1 - weight)
    # A cross-fade dulls whatever the two strips do not share; the gain restores that variance.
    mean = blended.mean(axis=(0, 1))
    unshared = np.square(head - tail).mean() / (2 * np.square(head - mean).mean() + 1e-9)
    gain = 1 / np.sqrt(1 - 2 * weight * (1 - weight) * np.minimum(unshared, 1))
    return np.concatenate([(blended - mean) * gain + mean, tile[overlap:rows]], dtype=np.float32)


def turn(tile: Map, turns: int) -> Map:
    """Anticlockwise by quarter turns, normals included."""
    for _ in range(turns):
        tile = np.rot90(tile).copy()
        x, y = np.moveaxis(tile[..., NORMAL_XY], 2, 0)
        tile[..., NORMAL_XY] = np.dstack([1 - y, x])
    return tile


def mirror(tile: Map) -> Map:
    """Flip left to right, normals included."""
    flipped = tile[:, ::-1].copy()
    flipped[..., NORMAL_XY.start] = 1 - flipped[..., NORMAL_XY.start]
    return flipped
