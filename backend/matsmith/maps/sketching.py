"""Rough maps for the model to start from, and holding its answer to their layout.

Everything here is H x W x 8 channels. An `exemplar` is the model's own draft for the prompt, which
tells how such a material is coloured, how rough it is and how steep.
"""

import numpy as np

from matsmith.maps.channels import COLOUR, HEIGHT, METALLIC, NORMAL_XY, ROUGHNESS
from matsmith.maps.colour import LUMINANCE
from matsmith.maps.surface import Map

FINISH = slice(ROUGHNESS, METALLIC + 1)
MAP_SLICES = (COLOUR, NORMAL_XY, slice(HEIGHT, HEIGHT + 1), FINISH)
# Widths of Gaussian blurs, in tile widths.
STAIN_WIDTH = 0.03
UNIT_WIDTH = 0.03  # Of a blur that is about as wide as a brick is high.
DOUBTED, TRUSTED, WEATHERING = 0.45, 0.75, 0.7


def blur(values: Map, width: float) -> Map:
    """Periodic, on H x W x C."""
    rows, columns = values.shape[:2]
    frequency = np.hypot(np.fft.fftfreq(rows)[:, None], np.fft.rfftfreq(columns)) * columns
    gain = np.exp(-2 * (np.pi * width * frequency) ** 2).astype(np.float32)[..., None]
    return np.fft.irfft2(np.fft.rfft2(values, axes=(0, 1)) * gain, (rows, columns), axes=(0, 1))


def local_mean(values: Map, weights: Map, width: float) -> Map:
    """A blur that hears each pixel by its weight. Far from any weight, it is their overall mean."""
    mean = (values * weights).sum(axis=(0, 1)) / (weights.sum() + 1e-9)
    return mean + blur((values - mean) * weights, width) / (blur(weights, width).clip(0) + 1e-3)


def recoloured(parent: Map, exemplar: Map) -> Map:
    """The parent's relief and pattern, in the exemplar's colours, stains and finish."""
    sketch = parent.copy()
    shade = _centred(parent[..., COLOUR] @ LUMINANCE)
    # The pattern varies along the exemplar's main axis of colour, no less than half as strongly.
    variances, axes = np.linalg.eigh(np.cov(exemplar[..., COLOUR].reshape(-1, 3).T))
    axis = axes[:, -1] * np.sign(axes[:, -1] @ LUMINANCE)
    gain = np.clip(np.sqrt(max(variances[-1], 0)) / (shade.std() + 1e-4), 0.8, 2)
    sketch[..., COLOUR] = blur(exemplar[..., COLOUR], STAIN_WIDTH) + shade[..., None] * axis * gain
    sketch[..., FINISH] = _finish(parent[..., HEIGHT], exemplar)
    return sketch.clip(0, 1)


def limit_change(sketch: Map, answer: Map, freedom: float) -> Map:
    """The sketch, plus what the model added to it, up to `freedom` times its own contrast.

    Each map then correlates with the sketch's at 1 / sqrt(1 + freedom^2) or more, before clipping.
    """
    held = sketch.copy()
    for part in MAP_SLICES:
        old, new = _centred(sketch[..., part]), _centred(answer[..., part])
        added = new - old * ((old * new).sum() / (np.square(old).sum() + 1e-9))
        # An even finish has no layout to keep.
        room = freedom * max(old.std(), 0.05 if part == FINISH else 0)
        held[..., part] += added * np.minimum(room / (added.std() + 1e-9), 1)
    return held.clip(0, 1)


def agreement(sketch: Map, answer: Map) -> Map:
    """H x W: the correlation of their heights around each place."""
    heights = np.dstack([sketch[..., HEIGHT], answer[..., HEIGHT]])
    ours, theirs = np.moveaxis(heights - blur(heights, UNIT_WIDTH), 2, 0)
    products = blur(np.dstack([ours * theirs, ours * ours, theirs * theirs]), UNIT_WIDTH)
    return products[..., 0] / np.sqrt((products[..., 1] * products[..., 2]).clip(1e-10))


def weathered(sketch: Map, answer: Map) -> Map:
    """The sketch with what the model added to it, wherever the model has understood its layout.

    Elsewhere it paints the layout that it is used to, such as level planks over herringbone.
    """
    trust = ((agreement(sketch, answer) - DOUBTED) / (TRUSTED - DOUBTED)).clip(0, 1)[..., None]
    old, new = (each - blur(each, UNIT_WIDTH) for each in (sketch, answer))
    # Only what is new, and not that its joints are fainter than the sketch's.
    kept = (old * new).sum(axis=(0, 1)) / (np.square(old).sum(axis=(0, 1)) + 1e-9)
    return (sketch + (new - old * kept) * trust * WEATHERING).clip(0, 1)


def _finish(height: Map, exemplar: Map) -> Map:
    """The exemplar's roughness and metallic, varying with `height` as they do with its own."""
    own, finish = _standard(exemplar[..., HEIGHT]), exemplar[..., FINISH]
    trend = (_centred(finish) * own[..., None]).mean(axis=(0, 1))
    return finish.mean(axis=(0, 1)) + _standard(height)[..., None] * trend


def _centred(values: Map) -> Map:
    return values - values.mean(axis=(0, 1))


def _standard(values: Map) -> Map:
    return _centred(values) / (values.std() + 1e-4)


def skew(values: Map) -> float:
    return float((_standard(values) ** 3).mean())
