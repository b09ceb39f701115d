"""A parent's layout in the prompt's material."""

from matsmith.contract.errors import InputError
from matsmith.contract.recipe import EMPTY_PROMPT, Role
from matsmith.engine.operation import Edit, Job
from matsmith.engine.sketches import paint_over
from matsmith.maps import sketching
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map

# At full strength: the share of the noise schedule that is run, and what the model may then add.
NOISE, FREEDOM = 0.7, 0.9


class Restyle(Edit):
    needs = (Role.PARENT,)

    def run(self, job: Job) -> list[Map]:
        if not (job.prompt.strip() or job.photo):
            raise InputError(EMPTY_PROMPT)
        parent = resize(job.maps[Role.PARENT].channels(), *job.size)
        return paint_over(
            job,
            lambda exemplar: sketching.recoloured(parent, exemplar),
            NOISE * self.strength,
            FREEDOM * self.strength,
        )
