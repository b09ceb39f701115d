"""A photo made to tile, with the maps that it lacks."""

import contextlib
from dataclasses import asdict, dataclass, replace

import numpy as np
from PIL import Image

from matsmith.contract.corners import check_inside, format_corners, parse_corners
from matsmith.contract.errors import InputError
from matsmith.contract.recipe import Recipe, Role, Size
from matsmith.engine.inputs import Inputs
from matsmith.engine.operation import Edit, Job
from matsmith.engine.sketches import paint_over
from matsmith.maps import perspective, sketching, tiling
from matsmith.maps.channels import COLOUR
from matsmith.maps.surface import Map

# At full strength: the share of the noise schedule that is run, and what the model may then add.
NOISE, FREEDOM = 0.5, 0.6


@dataclass(frozen=True)
class Match(Edit):
    corners: str | None = None
    """Of the surface in the photo. `None` finds those of a regular pattern, or takes the middle."""

    needs = (Role.PHOTO,)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.corners is not None:
            parse_corners(self.corners)

    def settle(self, recipe: Recipe, inputs: Inputs) -> Recipe:
        photo, settled = inputs.pictures[Role.PHOTO], self
        corners = self._corners(photo, recipe.size or (1, 1))
        with contextlib.suppress(InputError):  # Those of a few pixels cannot be written down.
            settled = replace(self, corners=format_corners(corners))
        return replace(recipe, parameters=asdict(settled))

    def _corners(self, photo: Image.Image, shape: Size) -> Map:
        if self.corners is not None:
            check_inside(corners := parse_corners(self.corners), photo.size)
            return np.array(corners)
        proposed = perspective.propose_corners(photo)
        return perspective.middle_corners(photo.size, shape) if proposed is None else proposed

    def _framed(self, photo: Image.Image, shape: Size) -> Image.Image:
        """The part of it that the tile is made of, seen from straight on."""
        return perspective.straighten(photo, self._corners(photo, shape), shape)

    def run(self, job: Job) -> list[Map]:
        colour = tiling.prepare(self._framed(job.pictures[Role.PHOTO], job.size), job.size)
        results = paint_over(
            job,
            lambda exemplar: sketching.from_colour(colour, exemplar),
            NOISE * self.strength,
            FREEDOM * self.strength,
        )
        for channels in results:
            channels[..., COLOUR] = colour
        return results
