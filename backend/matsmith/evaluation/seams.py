"""Whether maps wrap."""

from collections.abc import Sequence

import numpy as np

from matsmith.maps.surface import Map

MAX_SEAM_RATIO = 1.1


def seam_ratio(maps: Sequence[Map], cell: int) -> float:
    """The step across the wrap over the steps at the other latent-cell boundaries.

    One tile says little, as a joint may fall on its edge. This is the median over both axes of all
    the tiles; give it 16 or more. `cell` is the autoencoder's factor.
    """
    ratios = []
    for values in maps:
        for lines in (values, values.swapaxes(0, 1)):
            steps = np.abs(lines[::cell] - np.roll(lines, 1, axis=0)[::cell])
            # The floor, far below one 16-bit level, makes a constant map seamless.
            ratios.append((steps[0].mean() + 1e-7) / (steps[1:].mean() + 1e-7))
    return float(np.median(ratios))
