"""Filling a region of a tile from elsewhere on it, and joining the patch to the rest."""

from dataclasses import replace

import cv2
import numpy as np

from matsmith.contract.adjustments import Adjustments
from matsmith.contract.recipe import Size
from matsmith.maps.adjusting import adjusted
from matsmith.maps.channels import COLOUR, METALLIC, NORMAL_XY, ROUGHNESS
from matsmith.maps.colour import LUMINANCE, to_linear
from matsmith.maps.resizing import resample, resize
from matsmith.maps.sketching import blur, local_mean
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import TextureSet

# Widths are in tile widths.
RING_WIDTH, TONE_WIDTH, FINE_WIDTH, APART = 0.03, 0.03, 0.01, 0.04
CONTRAST = 0.7, 1.2  # The least and the most gain.
SEARCH_SIDE = 1024
MOST_OVERLAP = 0.02, 0.35  # The share of a source that may itself be marked, and at a pinch.
FEWEST, MOST, NEARLY = 4, 16, 1.5  # Sources to choose from, and their cost against the best's.
RAGGED = 0.35
MOST_RELIEF = 1.5
BLOT = 3.0  # Against the same difference around the region.


def likely_shifts(maps: TextureSet, share: Map) -> list[tuple[int, int]]:
    """Rolls, down and across, that bring into the region what fits around it. The best is first.

    There are none if the region is too large to be filled from the rest.
    """
    shrink = min(SEARCH_SIDE / max(maps.size), 1)
    width, height = (max(round(side * shrink), 1) for side in maps.size)
    share = resize(share, width, height)
    # Courses and joints have to run on through the feather and just beyond it.
    ring = blur(share[..., None], RING_WIDTH)[..., 0].clip(0) * (1 - share**4)
    cost = np.zeros_like(share)
    for plane in (maps.basecolor @ LUMINANCE, maps.height):
        plane = resize(plane, width, height)
        plane = (plane - plane.mean()) / (plane.std() + 0.01)
        cost += (
            (ring * plane**2).sum() + _overlaps(ring, plane**2) - 2 * _overlaps(ring * plane, plane)
        )
    cost += BLOT * ring.sum() / (share.sum() + 1e-9) * _overlaps(share, _blots(maps, ring))
    overlap = _overlaps(share, share) / (np.square(share).sum() + 1e-9)
    cost[overlap > next((most for most in MOST_OVERLAP if overlap.min() <= most), -1)] = np.inf
    shifts: list[tuple[int, int]] = []
    apart, best = max(round(APART * width), 1), cost.min()
    reach = np.arange(-apart, apart + 1)
    while len(shifts) < MOST and np.isfinite(least := cost.min()):
        if len(shifts) >= FEWEST and least > NEARLY * best:
            break
        down, across = divmod(int(cost.argmin()), width)
        shifts.append((round(down * maps.size[1] / height), round(across * maps.size[0] / width)))
        cost[np.ix_((down + reach) % height, (across + reach) % width)] = np.inf
    return shifts


def rolled(maps: TextureSet, shift: tuple[int, int]) -> TextureSet:
    return maps.with_maps({role: np.roll(each, shift, (0, 1)) for role, each in maps.maps.items()})


def in_colours_of(maps: TextureSet, draft: Map, *, faces_only: bool) -> TextureSet:
    """With the usual colour and finish of H x W x 8 channels. Mortar can keep its own colour."""
    usual = np.median(draft, axis=(0, 1))
    colour = tuple(to_linear(usual[COLOUR]).tolist())
    tint = Adjustments(face_colour=colour) if faces_only else Adjustments(colour)
    result = adjusted(replace(maps, fitted_statistics=None), tint)
    finish = {
        role: (maps.maps[role] + (usual[number] - np.median(maps.maps[role][::7, ::7]))).clip(0, 1)
        for role, number in (("roughness", ROUGHNESS), ("metallic", METALLIC))
    }
    return result.with_maps(finish)


def tone_gap(around: Map, patch: Map, share: Map) -> Map:
    """What brings a patch's channels to the level of those around its region, smoothly."""
    gap = local_mean(around - patch, (1 - share)[..., None], TONE_WIDTH)
    gap[..., NORMAL_XY] = 0
    return gap


def in_keeping(around: Map, patch: Map, share: Map) -> Map:
    """The patch's channels, with the level and the fine contrast that they meet at its edge."""
    near = blur(share[..., None], RING_WIDTH).clip(0, 1)
    old, new = (each - blur(each, FINE_WIDTH) for each in (around, patch))
    wanted, found = ((np.abs(n) * near * (1 - near)).sum(axis=(0, 1)) + 1e-6 for n in (old, new))
    patch = patch + new * (np.clip(wanted / found, *CONTRAST) - 1)
    return patch + tone_gap(around, patch, share)


def ragged(share: Map, under: Map, over: Map) -> Map:
    """A feather in which the higher of two heights tends to win, as where one lies on another."""
    lead = sum(sign * _bumps(height) for sign, height in ((-1, under), (1, over)))
    return (share + 4 * RAGGED * share * (1 - share) * (lead + 4 * share - 2)).clip(0, 1)


def laid_on(under: TextureSet, patch: TextureSet) -> TextureSet:
    """Another material, level with the one under it and on its scale of heights.

    It has that one's extras too, at the values that show nothing.
    """
    scale = min(patch.depth / (under.depth + 1e-9), MOST_RELIEF)
    height = np.median(under.height[::7, ::7]) + (patch.height - patch.midlevel) * scale
    extras = {
        role: np.full_like(values, role != "emission") for role, values in under.extras.items()
    }
    return replace(patch, height=height.clip(0, 1), extras=extras)


def _blots(maps: TextureSet, ring: Map) -> Map:
    """Where the colour is unlike that around the region, as in a stain not to be copied."""
    colour = resize(maps.basecolor, ring.shape[1], ring.shape[0])
    usual = (colour * ring[..., None]).sum(axis=(0, 1)) / (ring.sum() + 1e-9)
    spread = colour.std(axis=(0, 1)).mean() + 0.01
    return np.square(blur(colour - usual, TONE_WIDTH) / spread).mean(axis=2)


def _bumps(height: Map) -> Map:
    size: Size = height.shape[1], height.shape[0]
    coarse = cv2.resize(height, (32, 32), interpolation=cv2.INTER_AREA)
    bumps = height - resample(np.asarray(coarse), *size)
    return bumps / (bumps.std() + 0.005)


def _overlaps(first: Map, second: Map) -> Map:
    """For each roll of the second, the sum of its products with the first."""
    return np.fft.irfft2(np.fft.rfft2(first) * np.fft.rfft2(second).conj(), first.shape)
