"""The engine: a recipe and its inputs in, materials out."""

import os
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import transformers

from matsmith.contract import limits
from matsmith.contract.errors import ModelError
from matsmith.contract.files import read_photo
from matsmith.contract.models import DEFAULT_MODEL, Part
from matsmith.contract.progress import Listener, ignore
from matsmith.contract.recipe import Recipe, Role, Size, refining
from matsmith.engine.devices import pick_device
from matsmith.engine.drafting import Drafter
from matsmith.engine.inputs import Inputs, Sources, read_inputs
from matsmith.engine.models.checkpoint import Checkpoint
from matsmith.engine.models.description import DecodePath
from matsmith.engine.models.networks import Networks
from matsmith.engine.operation import Job, Operation
from matsmith.engine.operations import operation_of
from matsmith.engine.refining.baking import Baker
from matsmith.engine.reporting import reporting
from matsmith.maps.material import Material
from matsmith.maps.resizing import resize
from matsmith.maps.texture_set import TextureSet

MAX_BATCH = 4

ImageFile = bytes | str | os.PathLike[str]

transformers.logging.disable_progress_bar()


class Engine:
    """Runs one checkpoint. Its parts are fetched and loaded when a job first needs them."""

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        device: str | None = None,
        precision: str | None = None,
        *,
        decode: DecodePath | None = None,
    ) -> None:
        self.checkpoint = Checkpoint(os.fspath(model))
        self.networks = Networks(self.checkpoint, pick_device(device), precision)
        self.drafter = Drafter(self.networks, decode)
        self.baker = Baker(self.drafter)

    def generate(
        self,
        recipe: Recipe,
        *,
        image: ImageFile | None = None,
        parent: TextureSet | None = None,
        progress: Listener = ignore,
    ) -> Material:
        """One material. `image` is a file or its bytes, and `parent` what to vary or restyle."""
        return next(self.variants(recipe, 1, image=image, parent=parent, progress=progress))

    def variants(
        self,
        recipe: Recipe,
        count: int,
        *,
        image: ImageFile | None = None,
        parent: TextureSet | None = None,
        progress: Listener = ignore,
    ) -> Iterator[Material]:
        """Materials for `count` seeds from the recipe's on. A GPU denoises them in batches."""
        photo = image if isinstance(image, bytes | None) else read_photo(Path(image))
        given = {Role.PHOTO: photo, Role.PARENT: parent}
        sources = {role: source for role, source in given.items() if source is not None}
        return self.run(recipe, sources, count, progress=progress)

    def refine(
        self,
        material: TextureSet,
        size: int | Size,
        *,
        detail: float | None = None,
        prompt: str | None = None,
        seed: int | None = None,
        refiner: str | None = None,
        surface: str | None = None,
        grain: float | None = None,
        progress: Listener = ignore,
    ) -> Material:
        """The same material at a larger size: its longer side, or its width and height.

        `detail` runs from 0, a plain resize, to 1. The prompt and the seed default to those that
        made the material. Without a prompt, the maps themselves tell the networks what they see.
        """
        recipe = refining(
            material.recipe,
            material.size,
            size,
            detail=detail,
            prompt=prompt,
            seed=seed,
            refiner=refiner,
            surface=surface,
            grain=grain,
        )
        return next(self.run(recipe, {Role.DRAFT: material}, progress=progress))

    def run(
        self, recipe: Recipe, sources: Sources, count: int = 1, *, progress: Listener = ignore
    ) -> Iterator[Material]:
        """Any recipe, with its inputs by role. A material's own recipe gives it again."""
        # Each step has the listener to itself, as the caller's code runs between two of them.
        steps = self._run(recipe, sources, count)
        while True:
            with reporting(progress):
                material = next(steps, None)
            if material is None:
                return
            yield material

    def warm(self, progress: Listener = ignore) -> None:
        """Load what a text draft needs."""
        with reporting(progress):
            self.networks.denoiser(Part.LCM_UNET, self.networks.conditioner.text(""))

    def estimate(self, recipe: Recipe, draft: TextureSet, progress: Listener = ignore) -> float:
        """About how many seconds that recipe takes to enlarge the draft on this device."""
        with reporting(progress):
            return self.baker.estimate(draft, recipe)

    def crop(
        self, recipe: Recipe, draft: TextureSet, side: int = 256, progress: Listener = ignore
    ) -> tuple[Material, list[str]]:
        """The middle of that bake at 100%, by the detail network alone, and its surfaces."""
        with reporting(progress):
            maps, surfaces = self.baker.crop(draft.as_stored(), recipe, side)
        return Material.of(maps), surfaces

    def _run(self, recipe: Recipe, sources: Sources, count: int) -> Iterator[Material]:
        variants = recipe.variants(count)
        if Role.DRAFT in recipe.inputs:
            inputs = read_inputs(recipe, sources, [Role.DRAFT])
            for variant in variants:
                yield self._bake(inputs.maps[Role.DRAFT], _naming(variant, inputs))
            return
        operation = operation_of(recipe)
        inputs = read_inputs(recipe, sources, operation.needs, operation.takes)
        self._check_model(recipe)
        recipe = replace(_naming(recipe, inputs), parameters=asdict(operation))
        recipe = self.drafter.settle(
            replace(recipe, size=recipe.size or self._size(recipe, inputs))
        )
        # A batch rounds a little differently from its members alone, and only a GPU gains by it.
        together = 1 if self.networks.device.type == "cpu" else MAX_BATCH
        for first in range(0, count, together):
            seeds = [variant.seed for variant in variants[first : first + together]]
            label = f"Generating {first + 1} of {count}" if count > 1 else "Generating"
            yield from self._draft(recipe, operation, inputs, seeds, label)

    def _draft(
        self, recipe: Recipe, operation: Operation, inputs: Inputs, seeds: list[int], label: str
    ) -> Iterator[Material]:
        assert recipe.size
        drawn = self.drafter.size(recipe)
        denoise = partial(self.drafter.channels, recipe, seeds, label=label)
        job = Job(recipe.prompt, drawn, len(seeds), inputs.maps, inputs.pictures, denoise)
        large = max(recipe.size) > self.checkpoint.native_side(recipe.sampler.unet)
        width, height = map(min, drawn, recipe.size) if large else recipe.size
        results = self.networks.finite(lambda: operation.run(job))
        for seed, channels in zip(seeds, results, strict=True):
            variant = replace(recipe, seed=seed)
            drafted = replace(variant, detail=None, refiner=None, surface=None, grain=None)
            draft = Material.from_channels(resize(channels, width, height), drafted)
            yield self._bake(draft.as_stored(), variant) if large else draft

    def _bake(self, draft: TextureSet, recipe: Recipe) -> Material:
        recipe = self.baker.settle(draft, recipe)
        if self.baker.uses_model(recipe):
            self._check_model(recipe)
            recipe = replace(recipe, model=self.checkpoint.model)
        else:
            recipe = replace(recipe, model=draft.model)
        return Material.of(self.baker.bake(draft, recipe))

    def _check_model(self, recipe: Recipe) -> None:
        if recipe.model and not recipe.model.is_served_by(self.checkpoint.model):
            raise ModelError(
                f"This recipe is for {recipe.model}, and not for {self.checkpoint.model}."
            )

    def _size(self, recipe: Recipe, inputs: Inputs) -> Size | None:
        """A child has its parent's shape, within the native size."""
        if (parent := inputs.maps.get(Role.PARENT)) is None:
            return None
        shrink = min(self.checkpoint.native_side(recipe.sampler.unet) / max(parent.size), 1)
        width, height = (max(round(side * shrink), limits.MIN_SIDE) for side in parent.size)
        return width, height


def _naming(recipe: Recipe, inputs: Inputs) -> Recipe:
    return replace(recipe, inputs={**recipe.inputs, **inputs.names})
