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
from matsmith.maps.carrying import changed, small_channels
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
        if made and made.detail is not None:  # A bake, whose detail the region is to have too.
            names = [
                "detail",
                "refiner",
                "grain",
                *["surface"] * settled._is_subject(recipe.prompt),
            ]
            open_ = [name for name in names if getattr(recipe, name) is None]
            recipe = replace(recipe, **{name: getattr(made, name) for name in open_})
        elif not recipe.size:
            recipe = replace(recipe, refiner=recipe.refiner or Refiner.DETAIL)
        return Operation.settle(settled, recipe, inputs)

    def run(self, job: Job) -> list[TextureSet]:
        parent = job.maps[Role.PARENT]
        share = feathered(job.pictures[Role.MASK], parent.size)
        around, region = small_channels(parent, job.size), resize(share, *job.size)
        same = self._is_subject(job.prompt) and not job.photo
        fills = _clones(job, around, share) if same else self._other_material(job, around)
        starts: list[Map] = [
            around + (fill.channels - around) * region[..., None] for fill in fills
        ]
        picture = job.photo or (None if job.prompt.strip() else parent.picture())
        plan = Plan(job.prompt, picture, starts, fills[0].noise, region, "the region")
        if job.prompt.strip():
            plan = replace(plan, prompt=self._subject or job.prompt, other=job.prompt, share=region)
        results = []
        for seed, fill, start, answer in zip(
            job.seeds, fills, starts, job.denoise(plan), strict=True
        ):
            if fill.maps and not (same and _passes_for(parent, start, answer, region)):
                patch = changed(fill.maps, weathered(start, answer) - start)
            else:
                answer += patching.tone_gap(around, answer, region) * same
                patch = self._enlarged(job, answer, seed, same=same)
                patch = (
                    replace(patch, extras=fill.maps.extras)
                    if fill.maps
                    else patching.bare(patch, parent)
                )
            edge = (
                share if same or fill.maps else patching.ragged(share, parent.height, patch.height)
            )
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

    def _enlarged(self, job: Job, answer: Map, seed: int, *, same: bool) -> TextureSet:
        parent = job.maps[Role.PARENT]
        if max(parent.size) <= max(job.size):
            return TextureSet.from_channels(resize(answer, *parent.size))
        width, height = map(min, job.size, parent.size)
        draft = TextureSet.from_channels(resize(answer, width, height))
        origin = self.origin if same and self.origin else {}
        return job.bake(replace(draft, fitted_depth=parent.depth), parent.size, seed, **origin)


def _origin(made: Recipe | None) -> Mapping[str, Any] | None:
    if made is None:
        return None
    if "origin" in made.parameters:
        return Redraw(**made.parameters).origin  # type: ignore[arg-type]
    return {name: getattr(made, name) for name in ORIGIN}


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


def _passes_for(parent: TextureSet, start: Map, answer: Map, region: Map) -> bool:
    """Whether the model has kept the layout, and its pixels can have the parent's fine detail."""
    is_baked = parent.recipe is not None and parent.recipe.detail is not None
    if max(parent.size) > max(region.shape) and not is_baked:
        return False
    return bool(np.average(agreement(start, answer), weights=region + 1e-9) > UNDERSTOOD)
