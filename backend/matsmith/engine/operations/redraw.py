"""A parent with the white part of a mask drawn anew, under its own prompt or another."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from matsmith.contract.errors import InputError
from matsmith.contract.recipe import Recipe, Refiner, Role
from matsmith.engine.inputs import Inputs
from matsmith.engine.operation import Enlargement, Job, Operation, Plan
from matsmith.maps import patching
from matsmith.maps.carrying import changed, is_finer, small_channels
from matsmith.maps.masks import blend, feathered
from matsmith.maps.resizing import resize
from matsmith.maps.sketching import agreement, weathered
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import TextureSet

NOISE = 0.55  # The share of the noise schedule that is run on a filled region.
UNDERSTOOD = 0.6  # The agreement with a fill's heights at which the model has kept its layout.
ORIGIN = ("prompt", "seed", "operation", "parameters", "inputs")


@dataclass(frozen=True)
class Fill:
    """What a region holds before the model draws it."""

    channels: Map
    maps: TextureSet | None = None
    """The same at the parent's size, if it is made of the parent's own pixels."""
    noise: float = NOISE


@dataclass(frozen=True)
class Redraw(Operation):
    """Few steps join a region badly that starts as noise, so it is filled first."""

    needs = (Role.PARENT, Role.MASK)
    keeps_resolution = True

    origin: Mapping[str, Any] | None = None
    """How the rest of the tile was made, for its bakes. It is filled in from the parent."""

    def __post_init__(self) -> None:
        if self.origin is not None:
            if not isinstance(self.origin, Mapping) or self.origin.keys() != {*ORIGIN}:
                raise InputError(f"A redraw's origin must have {', '.join(ORIGIN)}.")
            Recipe(**self.origin)

    def settle(self, recipe: Recipe, inputs: Inputs) -> Recipe:
        if not inputs.pictures[Role.MASK].getbbox():
            raise InputError("The mask is all black. Paint the region to redraw in white.")
        made = inputs.maps[Role.PARENT].recipe
        settled = Redraw(_origin(made))
        if not (recipe.prompt.strip() or Role.PHOTO in recipe.inputs):
            recipe = replace(recipe, prompt=settled._subject)
        if recipe.size is None:  # The region is to have the detail that the rest has.
            names = ("detail", "grain") if made else ()
            baked = {name: getattr(made, name) for name in names if getattr(recipe, name) is None}
            recipe = replace(recipe, refiner=recipe.refiner or Refiner.DETAIL, **baked)
        return Operation.settle(settled, recipe, inputs)

    def run(self, job: Job) -> list[TextureSet]:
        parent = job.maps[Role.PARENT]
        share = feathered(job.pictures[Role.MASK], parent.size)
        around, region = small_channels(parent, job.size), resize(share, *job.size)
        same = self._is_subject(job.prompt) and not job.photo
        fills = _clones(job, around, share) if same else self._other_material(job, around)
        starts: list[Map] = [around + (f.channels - around) * region[..., None] for f in fills]
        answers = job.denoise(self._plan(job, starts, fills[0].noise, region))
        results = []
        for seed, fill, start, answer in zip(job.seeds, fills, starts, answers, strict=True):
            # The model's pixels lack a large parent's detail, and may have lost its layout.
            if fill.maps and not (same and not _is_large(job) and _agrees(start, answer, region)):
                patch, edge = changed(fill.maps, weathered(start, answer) - start), share
            elif same:
                maps = _at_size(job, patching.in_keeping(around, answer, region), seed)
                patch, edge = maps.with_maps((fill.maps or parent).extras), share
            else:
                patch = patching.laid_on(parent, _at_size(job, answer, seed))
                edge = patching.ragged(share, parent.height, patch.height)
            results.append(blend(parent, patch, edge))
        return results

    def enlarge(self, job: Enlargement) -> TextureSet:
        """The rest is baked as its own draft would be, and the region by its own prompt."""
        origin, prompt = dict(self.origin or {"prompt": ""}), job.recipe.prompt
        if self._is_subject(prompt):
            return job.bake(job.draft, **origin)
        if mask := job.pictures.get(Role.MASK):
            rest = job.bake(job.draft, **origin)
            return blend(rest, job.bake(job.draft), feathered(mask, job.size))
        return job.bake(job.draft, **origin | {"prompt": f"{self._subject} with {prompt}"})

    @property
    def _subject(self) -> str:
        return str(self.origin["prompt"]) if self.origin else ""

    def _is_subject(self, prompt: str) -> bool:
        return prompt.casefold().split() == self._subject.casefold().split()

    def _other_material(self, job: Job, around: Map) -> list[Fill]:
        """The prompt's own drafts. Bricks among bricks, or wood in wood, keep the layout."""
        parent, old = job.maps[Role.PARENT], job.surface(around, self._subject)
        fills = []
        for draft in job.denoise(Plan(job.prompt, job.photo, stage="the material")):
            new = job.surface(draft, job.prompt)
            if (old.directional and new.directional) or (old.joints and old.joints == new.joints):
                maps = patching.in_colours_of(parent, draft, faces_only=bool(old.joints))
                fills.append(Fill(small_channels(maps, job.size), maps))
            else:
                fills.append(Fill(draft))
        return fills

    def _plan(self, job: Job, starts: list[Map], noise: float, region: Map) -> Plan:
        if not job.prompt.strip():
            picture = job.photo or job.maps[Role.PARENT].picture()
            return Plan("", picture, starts, noise, region, "the region")
        around = self._subject or job.prompt
        other = None if self._is_subject(job.prompt) or not self._subject else job.prompt
        return Plan(around, job.photo, starts, noise, region, "the region", other, region)


def _origin(made: Recipe | None) -> Mapping[str, Any] | None:
    if made is None:
        return None
    earlier = made.parameters.get("origin", {name: getattr(made, name) for name in ORIGIN})
    return earlier if isinstance(earlier, Mapping) else None


def _clones(job: Job, around: Map, share: Map) -> list[Fill]:
    """Other parts of the tile, which fit around the region. Each seed has its own."""
    parent, region = job.maps[Role.PARENT], resize(share, *job.size)
    if not (shifts := patching.likely_shifts(parent, share)):
        return [Fill(around, noise=1.0)] * job.count
    fills = []
    for seed in job.seeds:
        maps = patching.rolled(parent, shifts[seed % len(shifts)])
        gap = patching.tone_gap(around, channels := small_channels(maps, job.size), region)
        fills.append(Fill(channels + gap, changed(maps, gap)))
    return fills


def _agrees(start: Map, answer: Map, region: Map) -> bool:
    return bool(np.average(agreement(start, answer), weights=region + 1e-9) > UNDERSTOOD)


def _is_large(job: Job) -> bool:
    return is_finer(job.maps[Role.PARENT], job.size)


def _at_size(job: Job, channels: Map, seed: int) -> TextureSet:
    """As large as the parent."""
    size, channels = job.maps[Role.PARENT].size, channels.clip(0, 1)
    if not _is_large(job):
        return TextureSet.from_channels(resize(channels, *size))
    width, height = map(min, job.size, size, strict=True)
    return job.bake(TextureSet.from_channels(resize(channels, width, height)), size, seed)
