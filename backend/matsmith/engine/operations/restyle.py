"""A parent's layout in the prompt's material."""

from matsmith.contract.recipe import Recipe, Role
from matsmith.engine.inputs import Inputs
from matsmith.engine.operation import Edit, Job, Plan
from matsmith.maps.carrying import is_finer, restyled, small_channels
from matsmith.maps.resizing import resize
from matsmith.maps.sketching import limit_change, recoloured
from matsmith.maps.texture_set import TextureSet

# At full strength: the share of the noise schedule that is run, and what the model may then add.
NOISE, FREEDOM = 0.7, 0.9


class Restyle(Edit):
    needs = (Role.PARENT,)
    keeps_resolution = True

    def settle(self, recipe: Recipe, inputs: Inputs) -> Recipe:
        recipe.check_condition()
        return super().settle(recipe, inputs)

    def run(self, job: Job) -> list[TextureSet]:
        parent = job.maps[Role.PARENT]
        before = small_channels(parent, job.size)
        exemplars = job.denoise(Plan(job.prompt, job.photo, stage="the material"))
        sketches = [recoloured(before, exemplar) for exemplar in exemplars]
        noise, freedom = NOISE * self.strength, FREEDOM * self.strength
        answers = job.denoise(Plan(job.prompt, job.photo, sketches, noise, stage="the layout"))
        results = []
        for sketch, answer in zip(sketches, answers, strict=True):
            after = limit_change(sketch, answer, freedom)
            if is_finer(parent, job.size):
                made = restyled(parent, before, after)
            else:
                made = TextureSet.from_channels(resize(after, *parent.size))
            results.append(made.with_maps(parent.extras))
        return results
