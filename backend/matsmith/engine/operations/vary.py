"""More like a parent: it is noised and drawn again."""

from collections.abc import Sequence

from matsmith.contract.recipe import Role
from matsmith.engine.operation import Edit, Job, Plan
from matsmith.maps.carrying import small_channels
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import TextureSet

# Layouts change only under heavy noise, so half strength is three quarters of the schedule.
CURVE = 0.4


class Vary(Edit):
    needs = (Role.PARENT,)

    def run(self, job: Job) -> Sequence[Map | TextureSet]:
        parent = job.maps[Role.PARENT]
        picture = job.photo or (None if job.prompt.strip() else parent.picture())
        start = [small_channels(parent, job.size)] * job.count
        answers = job.denoise(Plan(job.prompt, picture, start, self.strength**CURVE))
        if not parent.extras:
            return answers
        # No model draws these, so a child has its parent's holes and lights.
        width, height = map(min, job.size, job.wanted, strict=True)
        extras = {role: resize(each, width, height) for role, each in parent.extras.items()}
        extras.pop("occlusion", None)  # That is of the old relief.
        return [
            TextureSet.from_channels(resize(each, width, height)).with_maps(extras)
            for each in answers
        ]
