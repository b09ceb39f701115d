"""Two prompts in one pass: a blend of them, or each where a mask says."""

from dataclasses import dataclass, replace

from matsmith.contract.errors import InputError
from matsmith.contract.limits import check_number
from matsmith.contract.recipe import DEFAULT_AMOUNT, Recipe, Role, check_text
from matsmith.engine.inputs import Inputs
from matsmith.engine.operation import Enlargement, Job, Operation, Plan
from matsmith.maps.masks import blend, stretched
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import TextureSet

MIDDLE_PACE = 0.5


@dataclass(frozen=True)
class Mix(Operation):
    takes = (Role.PHOTO, Role.MASK)

    other: str = ""
    """The second prompt."""
    amount: float | None = None
    """0 is the first prompt and 1 the second. With a mask, it is what white stands for."""

    def __post_init__(self) -> None:
        check_text("second prompt", self.other)
        if self.amount is not None:
            check_number("amount", self.amount, 0.0, 1.0)

    def settle(self, recipe: Recipe, inputs: Inputs) -> Recipe:
        if not (recipe.prompt.strip() and self.other.strip()):
            raise InputError("A mix needs two prompts, and one is empty.")
        usual = 1.0 if Role.MASK in inputs.pictures else DEFAULT_AMOUNT
        settled = replace(self, amount=usual if self.amount is None else self.amount)
        return Operation.settle(settled, recipe, inputs)

    def run(self, job: Job) -> list[Map]:
        assert self.amount is not None
        mask = job.pictures.get(Role.MASK)
        share = self.amount * stretched(mask, job.size) if mask else self.amount
        return job.denoise(Plan(job.prompt, job.photo, other=self.other, share=_eased(share)))

    def enlarge(self, job: Enlargement) -> TextureSet:
        """Each prompt chooses the fine detail where it has the greater part."""
        assert self.amount is not None
        if Role.MASK not in job.recipe.inputs or self.amount <= DEFAULT_AMOUNT:
            nearer = self.other if self.amount > DEFAULT_AMOUNT else job.recipe.prompt
            return job.bake(job.draft, prompt=nearer)
        if mask := job.pictures.get(Role.MASK):
            share = self.amount * stretched(mask, job.size)
            return blend(job.bake(job.draft), job.bake(job.draft, prompt=self.other), share)
        return job.bake(job.draft, prompt=f"{job.recipe.prompt} with {self.other}")


def _eased(share: float | Map) -> float | Map:
    """Slower in the middle, where a model turns from one material to the other. The ends stay."""
    lean = 2 * share - 1
    return 0.5 + (MIDDLE_PACE * lean + (1 - MIDDLE_PACE) * lean**3) / 2
