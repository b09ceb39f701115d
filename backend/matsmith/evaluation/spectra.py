"""Whether fine detail has the strength of the real thing."""

import numpy as np

from matsmith.maps.surface import Map


def radial_power(values: Map) -> Map:
    """Mean power of a square H x W x C map at 0, 1, 2 ... cycles a tile, up to Nyquist."""
    side = len(values)
    power = (np.abs(np.fft.fft2(values, axes=(0, 1), norm="ortho")) ** 2).mean(axis=2)
    axis = np.fft.fftfreq(side, 1 / side)
    rings = np.hypot(axis[:, None], axis).round().astype(int).ravel()
    return (np.bincount(rings, power.ravel()) / np.bincount(rings).clip(1))[: side // 2]


def spectrum_gap(ours: Map, real: Map, lowest: int) -> float:
    """The mean distance in decibels between two spectra, from `lowest` cycles a tile up."""
    # The floor is the power of 8-bit rounding, below which a saved map shows no difference.
    decibels = [10 * np.log10(radial_power(x)[lowest:] + 1 / (12 * 255**2)) for x in (ours, real)]
    return float(np.abs(decibels[0] - decibels[1]).mean())


def octave_ratio(values: Map) -> float:
    """The RMS of a square map's second-finest octave over that of its fourth-finest."""
    power = radial_power(values) * np.arange(len(values) // 2)
    second, fourth = (power[len(power) >> n : len(power) >> n - 1].sum() for n in (2, 4))
    return float(np.sqrt(second / fourth))
