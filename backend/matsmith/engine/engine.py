"""The engine: a recipe and its inputs in, materials out."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import transformers
from PIL import Image

from matsmith.contract import limits
from matsmith.contract.errors import ModelError
from matsmith.contract.files import read_photo
from matsmith.contract.models import DEFAULT_MODEL, Part
from matsmith.contract.progress import Listener, ignore
from matsmith.contract.recipe import Recipe, Refiner, Role, Size, refining
from matsmith.contract.surfaces import Surface
from matsmith.engine.drafting import Drafter
from matsmith.engine.inputs import Inputs, Sources, read_inputs
from matsmith.engine.models.checkpoint import Checkpoint
from matsmith.engine.models.description import DecodePath
from matsmith.engine.models.networks import Networks
from matsmith.engine.operation import Enlargement, Job, Operation
from matsmith.engine.operations import operation_names, operation_of
from matsmith.engine.operations.generate import Generate
from matsmith.engine.refining.baking import Baker
from matsmith.engine.reporting import reporting
from matsmith.maps.material import Material
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map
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
        self.networks = Networks(self.checkpoint, device, precision)
        self.drafter = Drafter(self.networks, decode)
        self.baker = Baker(self.drafter)

    def generate(
        self,
        recipe: Recipe,
        *,
        image: ImageFile | None = None,
        parent: TextureSet | None = None,
        mask: ImageFile | None = None,
        sketch: ImageFile | None = None,
        progress: Listener = ignore,
    ) -> Material:
        """One material. A picture is a file or its bytes, and `parent` what to start from."""
        sources = _sources(parent, photo=image, mask=mask, sketch=sketch)
        return next(self.run(recipe, sources, progress=progress))

    def variants(
        self,
        recipe: Recipe,
        count: int,
        *,
        image: ImageFile | None = None,
        parent: TextureSet | None = None,
        mask: ImageFile | None = None,
        sketch: ImageFile | None = None,
        progress: Listener = ignore,
    ) -> Iterator[Material]:
        """Materials for `count` seeds from the recipe's on. A GPU denoises them in batches."""
        sources = _sources(parent, photo=image, mask=mask, sketch=sketch)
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
        image: ImageFile | None = None,
        mask: ImageFile | None = None,
        sketch: ImageFile | None = None,
        progress: Listener = ignore,
    ) -> Material:
        """The same material at a larger size: its longer side, or its width and height.

        `detail` runs from 0, a plain resize, to 1. The prompt and the seed default to those that
        made the material. Without a prompt, the maps themselves tell the networks what they see.
        The `image`, `mask` or `sketch` that it was made from makes the result sharper.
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
        sources = {Role.DRAFT: material, **_sources(None, photo=image, mask=mask, sketch=sketch)}
        return next(self.run(recipe, sources, progress=progress))

    def run(
        self, recipe: Recipe, sources: Sources, count: int = 1, *, progress: Listener = ignore
    ) -> Iterator[Material]:
        """Any recipe, with its inputs by role. A material's own recipe gives it again."""
        # Each step has the listener to itself, as the caller's code runs between two of them.
        steps, notices = self._run(recipe, sources, count), set[str]()
        while True:
            with reporting(progress, notices):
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
            return self.baker.estimate(draft, _for_baking(recipe))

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
            inputs = read_inputs(recipe, sources, [Role.DRAFT], recipe.inputs)
            draft = inputs.maps[Role.DRAFT]
            for variant in variants:
                yield self._enlarge(draft, _naming(variant, inputs), inputs.pictures)
            return
        operation = operation_of(recipe)
        named = [role for role in operation.takes if role in recipe.inputs]
        inputs = read_inputs(recipe, sources, [*operation.needs, *named], operation.takes)
        recipe = operation.settle(_naming(recipe, inputs), inputs)
        operation = operation_of(recipe)
        if operation.uses_model:
            self._check_model(recipe)
            recipe = self.drafter.settle(
                replace(recipe, size=recipe.size or self._size(recipe, inputs))
            )
        else:
            recipe = replace(recipe, model=None, steps=None, guidance=None)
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
        wanted = drawn = recipe.size
        large = not operation.uses_model
        if operation.uses_model:
            drawn = self.drafter.size(recipe)
            large = max(wanted) > self.checkpoint.native_side(recipe.sampler.unet)

        def bake(maps: TextureSet, size: Size, seed: int) -> TextureSet:
            draft = replace(maps, recipe=_unbaked(recipe)).as_stored()
            settled = self._settled_bake(draft, replace(recipe, size=size, seed=seed))
            return self.baker.bake(draft, settled)

        denoise = partial(self.drafter.channels, recipe, seeds, label=label)
        job = Job(
            recipe.prompt,
            drawn,
            wanted,
            seeds,
            inputs.maps,
            inputs.pictures,
            self.networks,
            denoise,
            bake,
            self._surface,
        )
        results = self.networks.recovering(lambda: operation.run(job))
        for seed, result in zip(seeds, results, strict=True):
            variant = replace(recipe, seed=seed)
            if not isinstance(result, TextureSet):
                most = result.shape[1::-1] if large else wanted
                width, height = map(min, most, wanted, strict=True)
                result = TextureSet.from_channels(resize(result, width, height))
            elif not large or result.size[0] > wanted[0] or result.size[1] > wanted[1]:
                result = result.with_maps({r: resize(m, *wanted) for r, m in result.maps.items()})
            if result.size == wanted:
                kept = variant if large and operation.keeps_resolution else _unbaked(variant)
                yield Material.of(replace(result, recipe=kept))
            else:
                draft = replace(result, recipe=_unbaked(variant)).as_stored()
                yield self._enlarge(draft, variant, inputs.pictures)

    def _enlarge(
        self, draft: TextureSet, recipe: Recipe, pictures: Mapping[Role, Image.Image]
    ) -> Material:
        """By way of the operation that made the draft."""
        recipe = self._settled_bake(draft, recipe)
        assert recipe.size
        bake = partial(self._bake, recipe)
        job = Enlargement(draft, recipe, recipe.size, pictures, self.networks, bake, self._surface)
        return Material.of(replace(_maker(recipe).enlarge(job), recipe=recipe))

    def _bake(self, recipe: Recipe, draft: TextureSet, /, **changes: Any) -> TextureSet:
        recipe = replace(recipe, **changes)
        if "operation" not in changes:
            return self.baker.bake(draft, recipe)
        made = draft.recipe and replace(draft.recipe, **changes)
        return self._enlarge(replace(draft, recipe=made), recipe, {})

    def _settled_bake(self, draft: TextureSet, recipe: Recipe) -> Recipe:
        recipe = self.baker.settle(draft, _for_baking(recipe))
        if not self.baker.uses_model(recipe):
            return replace(recipe, model=draft.model)
        self._check_model(recipe)
        return replace(recipe, model=self.checkpoint.model)

    def _surface(self, channels: Map, prompt: str) -> Surface:
        catalogue = self.baker.detail.catalogue
        return catalogue.surfaces[catalogue.choose(channels, prompt)]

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


def _sources(parent: TextureSet | None, **pictures: ImageFile | None) -> Sources:
    files = {
        Role(role): file if isinstance(file, bytes) else read_photo(Path(file))
        for role, file in pictures.items()
        if file is not None
    }
    return files if parent is None else {Role.PARENT: parent, **files}


def _unbaked(recipe: Recipe) -> Recipe:
    return replace(recipe, detail=None, refiner=None, surface=None, grain=None)


def _maker(recipe: Recipe) -> Operation:
    """The maps of an operation that is not installed here are baked like any others."""
    return operation_of(recipe) if recipe.operation in operation_names() else Generate()


def _for_baking(recipe: Recipe) -> Recipe:
    """What needed no model needs none for its bake either, unless a refiner is asked for."""
    if recipe.refiner or _maker(recipe).uses_model:
        return recipe
    return replace(recipe, refiner=Refiner.DETAIL)
