"""A photo made to tile, with its light taken out and the maps that it lacks. It needs no model."""

import contextlib
from dataclasses import asdict, dataclass, replace

import cv2
import numpy as np
from PIL import Image

from matsmith.contract.corners import check_inside, format_corners, parse_corners
from matsmith.contract.errors import InputError
from matsmith.contract.limits import MIN_SIDE
from matsmith.contract.progress import Progress
from matsmith.contract.recipe import DEFAULT_STRENGTH, Recipe, Role, Size
from matsmith.engine.inputs import Inputs
from matsmith.engine.operation import Edit, Enlargement, Job
from matsmith.engine.photos.estimating import Estimator
from matsmith.engine.reporting import report
from matsmith.maps import enlarging, perspective, surface
from matsmith.maps.resizing import resample, resize
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import TextureSet
from matsmith.maps.tiling import Tiling

MIN_DRAFT_SIDE, DRAFT_SIDE = 256, 512
MIN_GAIN = 1.25  # A photo with fewer pixels across than this many of the draft's adds nothing.
MAX_ENLARGEMENT = 1.6  # Of the photo's own pixels. The refiner takes them any further.
PAINTED = 0.02  # A colour that has moved this far is no longer the photo's.
MIN_UNPAINTED = 0.25


@dataclass(frozen=True)
class Match(Edit):
    """Its strength is how much shading is taken out: at the default, as much as is found."""

    corners: str | None = None
    """Of the surface in the photo. `None` finds those of a regular pattern, or takes the middle."""

    needs = (Role.PHOTO,)
    uses_model = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.corners is not None:
            parse_corners(self.corners)

    def settle(self, recipe: Recipe, inputs: Inputs) -> Recipe:
        photo, settled = inputs.pictures[Role.PHOTO], self
        corners = self._corners(photo, recipe.size or (1, 1))
        with contextlib.suppress(InputError):  # Those of a few pixels cannot be written down.
            settled = replace(self, corners=format_corners(corners))
        aspect = perspective.true_aspect(corners, photo.size)
        side = DRAFT_SIDE if np.ptp(corners, axis=0).max() > MIN_DRAFT_SIDE else MIN_DRAFT_SIDE
        width, height = (max(round(side * min(n, 1)), MIN_SIDE) for n in (aspect, 1 / aspect))
        return replace(recipe, parameters=asdict(settled), size=recipe.size or (width, height))

    def run(self, job: Job) -> list[TextureSet]:
        report(Progress("Straightening the photo"))
        size, drafts = _within(job.wanted, DRAFT_SIDE), []
        photo = self._framed(job.pictures[Role.PHOTO], size)
        for seed in job.seeds:
            report(Progress("Matching the photo"))
            tile = Tiling.plan(photo, seed).tile(photo, size)
            drafts.append(replace(self._estimate(job.networks.photo, tile), photo=photo))
        return drafts

    def enlarge(self, job: Enlargement) -> TextureSet:
        """The draft, with all that is finer in the photo, and baked from where that ends."""
        maps, photo = job.draft, job.draft.photo
        # A draft whose recipe has no corners is from a version that made its tile in another way.
        if self.corners and job.recipe.detail != 0:
            if photo is None and Role.PHOTO in job.pictures:
                photo = self._framed(job.pictures[Role.PHOTO], _within(maps.size, DRAFT_SIDE))
            maps = self._sharpened(job, photo) if photo else maps
        return replace(maps if maps.size == job.size else job.bake(maps), photo=photo)

    def _sharpened(self, job: Enlargement, photo: Image.Image) -> TextureSet:
        """As large as the bake or the photo. Paint on the draft hides the photo."""
        report(Progress("Adding the photo's detail", 0, 3))
        draft, estimator, small = job.draft, job.networks.photo, _within(job.draft.size, DRAFT_SIDE)
        tiling = Tiling.plan(photo, (draft.recipe or job.recipe).seed)
        own_side = round(max(photo.size) * tiling.share)
        if own_side < MIN_GAIN * max(draft.size):
            return draft
        first = self._estimate(estimator, tiling.tile(photo, small))
        kept = _unpainted(resize(draft.basecolor, *small), first.basecolor)
        if kept.mean() < MIN_UNPAINTED:
            return draft
        is_enough = own_side * MAX_ENLARGEMENT > max(job.size)
        tile = tiling.tile(photo, job.size if is_enough else _within(job.size, own_side))
        report(Progress("Adding the photo's detail", 1, 3))
        # Shading that is finer than the draft cannot be told from grain, so it stays.
        maps = estimator.estimate(tile, unshading=0)
        report(Progress("Adding the photo's detail", 2, 3))
        return _held_to(draft, maps, kept)

    def _estimate(self, estimator: Estimator, tile: Map) -> TextureSet:
        return estimator.estimate(tile, self.strength / DEFAULT_STRENGTH)

    def _corners(self, photo: Image.Image, shape: Size) -> Map:
        if self.corners is not None:
            check_inside(corners := parse_corners(self.corners), photo.size)
            return np.array(corners)
        proposed = perspective.propose_corners(photo)
        return perspective.middle_corners(photo.size, shape) if proposed is None else proposed

    def _framed(self, photo: Image.Image, shape: Size) -> Image.Image:
        """The part of it that the tile is made of, seen from straight on."""
        return perspective.straighten(photo, self._corners(photo, shape), shape)


def _within(size: Size, side: int) -> Size:
    width, height = (max(round(n * min(side / max(size), 1)), 1) for n in size)
    return width, height


def _unpainted(shown: Map, made: Map) -> Map:
    """1 where the draft has the colour that it was made with, and 0 well inside any paint."""
    moved = cv2.blur(np.abs(shown - made).max(axis=2), (3, 3))
    return (2 - moved / PAINTED * 2).clip(0, 1)


def _held_to(draft: TextureSet, maps: TextureSet, kept: Map) -> TextureSet:
    """The maps, changed in place to average down to the draft, and to be it where not `kept`."""
    maps.height[:] *= maps.depth / draft.depth if draft.depth else 0
    painted = 1 - resize(kept, *maps.size) if kept.min() < 1 else None
    for plane, source in zip(maps.planes(), draft.planes(), strict=True):
        if painted is not None:
            plane *= 1 - painted
            plane += resample(source, *maps.size) * painted
        plane[:] = enlarging.back_project(plane, source, rounds=1)
    surface.fill_in_blue(maps.normal)
    extras = {role: resize(each, *maps.size) for role, each in draft.extras.items()}
    fitted = replace(maps, fitted_depth=draft.depth, fitted_statistics=draft.statistics)
    return replace(fitted, recipe=draft.recipe, extras=extras)
