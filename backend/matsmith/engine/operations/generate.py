"""A new material from a prompt, a photo's look, or both."""

from matsmith.engine.operation import Job, Operation, Plan
from matsmith.maps.surface import Map


class Generate(Operation):
    def run(self, job: Job) -> list[Map]:
        return job.denoise(Plan(job.prompt, job.photo))
