"""Which surface to draw where, from the prompt and the maps."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from matsmith.contract.errors import InputError
from matsmith.contract.surfaces import Surface
from matsmith.maps import traits
from matsmith.maps.channels import ROUGHNESS
from matsmith.maps.sketching import blur
from matsmith.maps.surface import Map

# A hint counts 1. What follows "with" or "and" is a part of the material, and not the whole.
WORD, LAST_WORD, ASIDE = 2.5, 0.3, 0.3
LIKENESS = 0.3  # For each unit of distance between traits.
RIDGE, SOFTNESS = 0.25, 0.7
MATTE_SHARE, TOO_GLOSSY = 0.5, 3.0
# A joint is mostly edge, whose contrast would otherwise pass for that of its grain.
JOINT_GRAIN = 0.6
ASIDES = re.compile(r"\b(?:with|and|on|in|over|between|revealing)\b|,")


@dataclass(frozen=True)
class Region:
    surface: str
    share: Map
    """H x W. The shares of a material's regions add up to 1."""
    grain: Map
    """Its share, less wherever the material is too glossy to have this surface's grain."""


@dataclass(frozen=True)
class Catalogue:
    surfaces: Mapping[str, Surface]
    examples: Mapping[str, Map]
    """For each surface, a row of traits for each scan that is known to have it."""

    def regions(self, channels: Map, prompt: str, wanted: str | None) -> list[Region]:
        """The main surface first."""
        scores = self.scores(prompt)
        main = self.named(wanted) if wanted else self.choose(channels, prompt)
        rest: Map = np.ones(channels.shape[:2], np.float32)
        regions = []
        parts = [
            (name, traits.patches(channels, self._colour(name)), 1.0)
            for name in self._covers(scores)
            if name != main and not wanted
        ][:1]
        if joints := self.surfaces[main].joints:
            parts.append((joints, traits.joints(channels), JOINT_GRAIN))
        for name, share, grain in parts:
            if share is not None:
                regions.append(self._region(name, rest * share, channels, grain))
                rest = rest * (1 - share)
        return [self._region(main, rest, channels), *regions]

    def choose(self, channels: Map, prompt: str) -> str:
        """The words decide, and the maps settle what they leave open."""
        scores, distances = self.scores(prompt), self._distances(traits.traits(channels))
        bare = {name: score for name, score in scores.items() if not self.surfaces[name].covers}
        if bare and max(bare.values()) >= WORD and self._is_patchy(channels, scores):
            scores = bare
        roughness = np.asarray(channels[..., ROUGHNESS].mean())
        for name in distances:
            distances[name] += TOO_GLOSSY * (1 - float(self._matte(name, roughness)))
        return max(scores or distances, key=lambda n: scores.get(n, 0) - LIKENESS * distances[n])

    def scores(self, prompt: str) -> dict[str, float]:
        """For the surfaces that the prompt speaks for."""
        head, *asides = (_words(part) for part in ASIDES.split(prompt.casefold()))
        aside, scores = {word for words in asides for word in words}, {}
        for name, surface in self.surfaces.items():
            words, hints = set(_words(surface.words)), set(_words(surface.hints))
            places = [number for number, word in enumerate(head) if word in words]
            score = WORD + LAST_WORD * max(places) / len(head) if places else 0
            score = (score or WORD * ASIDE * bool(words & aside)) + len(hints.intersection(head))
            if score:
                scores[name] = score
        # An adjective alone, such as "old", is no reason to rule the other surfaces out.
        named = any(set(_words(self.surfaces[n].words)) & {*head, *aside} for n in scores)
        return scores if named or not scores else dict.fromkeys(self.surfaces, 0.0) | scores

    def _region(self, name: str, share: Map, channels: Map, grain: float = 1.0) -> Region:
        roughness = blur(channels[..., ROUGHNESS, None], 0.004)[..., 0]
        return Region(name, share, share * grain * self._matte(name, roughness))

    def _matte(self, name: str, roughness: Map) -> Map:
        """1, falling to 0 for a finish that is far glossier than the surface's scans."""
        usual = self.examples[name][:, traits.MEAN_ROUGHNESS].mean() / traits.FINISH_SCALE
        return np.square(roughness / (MATTE_SHARE * usual + 1e-3)).clip(0, 1)

    def _colour(self, name: str) -> Map:
        return self.examples[name][:, traits.LAB].mean(axis=0)

    def _distances(self, own: Map) -> dict[str, float]:
        """A soft minimum over each surface's examples, by Mahalanobis within a surface."""
        spread = np.concatenate([rows - rows.mean(axis=0) for rows in self.examples.values()])
        covariance = spread.T @ spread / len(spread) + RIDGE * np.eye(len(own))
        whiten = np.linalg.cholesky(np.linalg.inv(covariance))
        return {
            name: -SOFTNESS
            * np.logaddexp.reduce(np.linalg.norm((rows - own) @ whiten, axis=1) / -SOFTNESS)
            for name, rows in self.examples.items()
        }

    def _covers(self, scores: dict[str, float]) -> list[str]:
        return [name for name, score in scores.items() if score and self.surfaces[name].covers]

    def _is_patchy(self, channels: Map, scores: dict[str, float]) -> bool:
        colours = (self._colour(name) for name in self._covers(scores))
        return any(traits.patches(channels, colour) is not None for colour in colours)

    def named(self, wanted: str) -> str:
        for name in self.surfaces:
            if _words(name) == _words(wanted):
                return name
        known = ", ".join(sorted(self.surfaces))
        raise InputError(f"There is no surface {wanted!r}. The surfaces are {known}.")


def _words(text: str) -> list[str]:
    return [word.removesuffix("s") for word in re.findall(r"[^\W_]+", text.casefold())]
