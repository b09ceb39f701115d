"""A photo made to tile, with the maps that it lacks."""

from matsmith.contract.recipe import Role
from matsmith.engine.operation import Edit, Job
from matsmith.engine.sketches import paint_over
from matsmith.maps import sketching, tiling
from matsmith.maps.channels import COLOUR
from matsmith.maps.surface import Map

# At full strength: the share of the noise schedule that is run, and what the model may then add.
NOISE, FREEDOM = 0.5, 0.6


class Match(Edit):
    needs = (Role.PHOTO,)

    def run(self, job: Job) -> list[Map]:
        colour = tiling.prepare(job.pictures[Role.PHOTO], job.size)
        results = paint_over(
            job,
            lambda exemplar: sketching.from_colour(colour, exemplar),
            NOISE * self.strength,
            FREEDOM * self.strength,
        )
        for channels in results:
            channels[..., COLOUR] = colour
        return results
