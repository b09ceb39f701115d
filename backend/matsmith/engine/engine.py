"""The engine: a recipe in, a material out."""

import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor

from matsmith.contract.errors import InputError, ModelError
from matsmith.contract.progress import Listener, Progress, ignore
from matsmith.contract.recipe import DEFAULT_MODEL, QUALITY_STEPS, Recipe, image_hash
from matsmith.engine import verdicts
from matsmith.engine.checkpoint import Checkpoint, DecodePath
from matsmith.engine.conditioning import Conditioner
from matsmith.engine.decoding import Decoder
from matsmith.engine.devices import pick_device, pick_precision
from matsmith.engine.sampling import Denoiser, denoise, make_scheduler
from matsmith.maps.material import Material
from matsmith.maps.photos import decode_photo
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map

MAX_BATCH = 4
PROBE_PROMPT = "red brick wall"
PROBE_STEPS = 4

Result = TypeVar("Result")
log = logging.getLogger(__name__)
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
        self.device = pick_device(device)
        self.dtype = pick_precision(self.device, precision)
        self.checkpoint = Checkpoint(os.fspath(model))
        self.decode = decode
        """Overrides the checkpoint's choice between the circular and the margin decode."""
        self._conditioner = Conditioner(self.checkpoint)
        self._denoisers: dict[str, Denoiser] = {}
        self._verdicts: dict[str, bool] = {}

    def generate(
        self,
        recipe: Recipe,
        *,
        image: bytes | str | os.PathLike[str] | None = None,
        progress: Listener = ignore,
    ) -> Material:
        """One material. `image` is an image prompt: a file, or its bytes."""
        return next(self.variants(recipe, 1, image=image, progress=progress))

    def variants(
        self,
        recipe: Recipe,
        count: int,
        *,
        image: bytes | str | os.PathLike[str] | None = None,
        progress: Listener = ignore,
    ) -> Iterator[Material]:
        """Materials for `count` seeds from the recipe's on, denoised in batches."""
        self.checkpoint.listen = progress
        recipe, photo = _attach(recipe, image)
        recipes = recipe.variants(count)
        recipe = self.settle(recipe)
        assert recipe.size is not None
        for start in range(0, count, MAX_BATCH):
            seeds = [variant.seed for variant in recipes[start : start + MAX_BATCH]]
            label = f"Generating {start + 1} of {count}" if count > 1 else "Generating"
            batch = self._finite(partial(self.channels, recipe, seeds, photo, progress, label))
            for seed, channels in zip(seeds, batch, strict=True):
                yield Material.from_channels(
                    resize(channels, *recipe.size),
                    replace(recipe, seed=seed),
                    self.checkpoint.source,
                )

    def settle(self, recipe: Recipe) -> Recipe:
        """The recipe with this checkpoint's defaults written out."""
        guidance = recipe.guidance or self.checkpoint.habits.guidance
        steps = recipe.steps or QUALITY_STEPS[recipe.quality]
        self._scheduler(replace(recipe, steps=steps))  # Refuses a step count before any download.
        native = self._native_side(recipe)
        size = recipe.size or (native, native)
        if max(size) > native:
            raise InputError(
                f"{self.checkpoint.name} makes materials of up to {native} pixels a side, "
                f"not {size[0]} x {size[1]}."
            )
        return replace(recipe, size=size, steps=steps, guidance=guidance)

    @torch.inference_mode()
    def latents(
        self,
        recipe: Recipe,
        seeds: list[int],
        photo: Image.Image | None = None,
        on_step: Callable[[int], None] = lambda _: None,
    ) -> Tensor:
        """The final latents of a settled recipe, still scaled."""
        assert recipe.size and recipe.steps and recipe.guidance
        condition = self._conditioner.positive(recipe.prompt, photo)
        denoiser = self._denoiser(recipe)
        if condition.shape[-1] != denoiser.config.cross_attention_dim or (
            denoiser.config.in_channels != self._decoder.config.latent_channels
        ):
            raise ModelError(f"The encoders, UNet and vae of {self.checkpoint.name} do not match.")
        if recipe.quality == "full":
            negative = self._conditioner.negative(recipe.negative)
            predict = denoiser.guided(condition, negative, recipe.guidance, len(seeds))
        else:
            predict = denoiser.distilled(condition, recipe.guidance, len(seeds))
        first_wrapped = int(recipe.steps * self.checkpoint.habits.unwrapped_share)

        def before_step(step: int) -> None:
            denoiser.controls.wrap = step >= first_wrapped
            denoiser.controls.pulse = partial(on_step, step)
            on_step(step)

        # Sides snap to the networks' total stride, or the coarsest level would not wrap.
        stride = 2 ** (len(denoiser.config.block_out_channels) - 1)
        columns, rows = (
            max(round(s / self._decoder.factor / stride), 1) * stride for s in recipe.size
        )
        shape = (denoiser.config.in_channels, rows, columns)
        return denoise(predict, self._scheduler(recipe), seeds, shape, self.device, before_step)

    @torch.inference_mode()
    def channels(
        self,
        recipe: Recipe,
        seeds: list[int],
        photo: Image.Image | None = None,
        progress: Listener = ignore,
        label: str = "Generating",
    ) -> list[Map]:
        """H x W x 8 decoded channels of a settled recipe, before the normals are levelled."""
        assert recipe.steps
        steps, total = recipe.steps, recipe.steps + len(seeds)
        latents = self.latents(recipe, seeds, photo, lambda n: progress(Progress(label, n, total)))
        circular = self._decodes_circularly(recipe, progress)
        results = []
        for number, latent in enumerate(latents.split(1)):
            self._decoder.controls.pulse = partial(progress, Progress(label, steps + number, total))
            channels = self._decoder.decode(latent, circular=circular)[0]
            if not channels.sum().isfinite():
                raise FloatingPointError
            results.append(channels.clamp(0, 1).permute(1, 2, 0).contiguous().cpu().numpy())
        progress(Progress(label, total, total))
        return results

    def _finite(self, work: Callable[[], Result]) -> Result:
        """Redo work that overflowed in fp32, and stay there."""
        try:
            return work()
        except FloatingPointError as error:
            if self.dtype == torch.float32:
                raise ModelError(
                    f"{self.checkpoint.name} gives values that are not numbers, even in fp32. "
                    "Its weights may be damaged."
                ) from error
        log.warning("The result was not finite in %s. Redoing it in fp32.", self.dtype)
        self.dtype = torch.float32
        self._denoisers.clear()
        del self._decoder
        return self._finite(work)

    def _decodes_circularly(self, recipe: Recipe, progress: Listener) -> bool:
        path = self.decode or self.checkpoint.habits.decode
        if path != "auto":
            return path == "circular"
        # The fixed draft uses the networks that this job has loaded anyway.
        text = bool(recipe.prompt.strip())
        key = f"{self.checkpoint.source.revision} {_unet_part(recipe)} {text}"

        def judge() -> bool:
            pulse = partial(progress, Progress("Checking this model's decoder, once"))
            probe = Recipe(PROBE_PROMPT, quality=recipe.quality, steps=PROBE_STEPS)
            photo = None
            if not text:
                probe = replace(probe, prompt="", image=recipe.image)
                photo = Image.fromarray(
                    np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
                )
            latents = self.latents(self.settle(probe), [0], photo, lambda _: pulse())
            self._decoder.controls.pulse = pulse
            return verdicts.decodes_agree(self._decoder, latents)

        if key not in self._verdicts:
            self._verdicts[key] = verdicts.remembered(key, judge)
        return self._verdicts[key]

    def _native_side(self, recipe: Recipe) -> int:
        unet, vae = self.checkpoint.config(_unet_part(recipe)), self.checkpoint.config("vae")
        with self.checkpoint.reading("configs"):
            return int(unet["sample_size"] * 2 ** (len(vae["block_out_channels"]) - 1))

    def _scheduler(self, recipe: Recipe) -> Any:
        assert recipe.steps
        config = self.checkpoint.config("scheduler")
        with self.checkpoint.reading("scheduler"):
            return make_scheduler(config, recipe.steps, few_step=recipe.quality != "full")

    def _denoiser(self, recipe: Recipe) -> Denoiser:
        part = _unet_part(recipe)
        if part not in self._denoisers:
            self._denoisers.clear()  # Two UNets would not fit a small card.
            self._denoisers[part] = Denoiser(self.checkpoint, part, self.device, self.dtype)
        return self._denoisers[part]

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.checkpoint, self.device, self.dtype)


def _unet_part(recipe: Recipe) -> str:
    return "unet" if recipe.quality == "full" else "unet_lcm"


def _attach(
    recipe: Recipe, image: bytes | str | os.PathLike[str] | None
) -> tuple[Recipe, Image.Image | None]:
    """The recipe naming its image, and that image."""
    if image is None:
        if recipe.image:
            raise InputError("This recipe was made from an image. Pass that image with it.")
        return recipe, None
    data = image if isinstance(image, bytes) else Path(image).read_bytes()
    if recipe.image not in (None, image_hash(data)):
        raise InputError("This image is not the one that the recipe names.")
    return replace(recipe, image=image_hash(data)), decode_photo(data)
