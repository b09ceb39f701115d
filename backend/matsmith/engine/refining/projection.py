"""Holding a bake to its draft, on the device, one channel at a time."""

import math
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from matsmith.contract.recipe import Size
from matsmith.engine.refining.features import cubic
from matsmith.maps.enlarging import ROUNDS
from matsmith.maps.texture_set import TextureSet

FAITHFUL = 10 ** (-40 / 20)  # The RMS error, 40 dB, within which a channel is left as it is.


def project(maps: TextureSet, size: Size, draft: TextureSet, device: torch.device) -> TextureSet:
    """The maps at `size`, corrected until they average back down to the draft. May be in place."""
    result = maps if maps.size == size else TextureSet.empty(*size)
    for given, source, out in zip(maps.planes(), draft.planes(), result.planes(), strict=True):
        plane, target = (torch.from_numpy(each).to(device) for each in (given, source))
        if changed := maps.size != size:
            plane = _fitted(plane, size)
        for _ in range(ROUNDS):
            missing = target - resample(plane, draft.size)
            if missing.square().mean() <= FAITHFUL**2:
                break
            plane.add_(resample(missing, size)).clamp_(0, 1)
            changed = True
        if changed:
            torch.from_numpy(out).copy_(plane)
    return result


def _fitted(plane: Tensor, size: Size) -> Tensor:
    """Up to three spare rows are dropped, as resampling by so little would blur in bands."""
    if max(plane.shape[1] - size[0], plane.shape[0] - size[1]) > 3:
        return resample(plane, size)
    for axis, length in enumerate(reversed(size)):
        kept = (torch.arange(length, device=plane.device) + 0.5) * (plane.shape[axis] / length)
        plane = plane.index_select(axis, kept.long())
    return plane


def resample(plane: Tensor, size: Size) -> Tensor:
    """Shrink by area, or enlarge with a cubic that wraps. Only the smaller side is transposed."""

    def rows(x: Tensor, length: int) -> Tensor:
        taps, weights = (each.to(x.device) for each in _taps(len(x), length))
        return embedding_bag(taps, x.contiguous(), per_sample_weights=weights, mode="sum")

    if size[1] < len(plane):
        return rows(rows(plane, size[1]).T, size[0]).T
    return rows(rows(plane.T, size[0]).T, size[1])


@lru_cache(maxsize=16)
def _taps(before: int, after: int) -> tuple[Tensor, Tensor]:
    """For each new row, the old ones that it is a sum of, and their weights."""
    step, new = before / after, torch.arange(after, dtype=torch.float64)[:, None]
    if after <= before:
        taps = (new * step).floor() + torch.arange(math.ceil(step) + bool(before % after))
        overlap = (taps + 1).minimum((new + 1) * step) - taps.maximum(new * step)
        weights = overlap.clamp(min=0) / step
    else:
        centre = (new + 0.5) * step - 0.5
        taps = centre.floor() + torch.arange(-1, 3)
        weights = (centre - taps).abs().apply_(cubic)
    return taps.long() % before, weights.float()
