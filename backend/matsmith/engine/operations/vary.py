"""More like a parent: it is noised and drawn again."""

from matsmith.contract.recipe import Role
from matsmith.engine.operation import Edit, Job, Plan
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map

# Layouts change only under heavy noise, so half strength is three quarters of the schedule.
CURVE = 0.4


class Vary(Edit):
    needs = (Role.PARENT,)

    def run(self, job: Job) -> list[Map]:
        parent = job.maps[Role.PARENT]
        picture = job.photo or (None if job.prompt.strip() else parent.picture())
        start = [resize(parent.channels(), *job.size)] * job.count
        return job.denoise(Plan(job.prompt, picture, start, self.strength**CURVE))
