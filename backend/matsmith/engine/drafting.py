"""The base stage: a tile of up to the native size."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from matsmith.contract.progress import Progress
from matsmith.contract.recipe import Recipe, Size
from matsmith.engine.models.denoiser import Local
from matsmith.engine.models.description import DecodePath
from matsmith.engine.models.networks import Networks
from matsmith.engine.operation import Plan
from matsmith.engine.previews import Previews
from matsmith.engine.probe_cache import remembered
from matsmith.engine.reporting import notify, report
from matsmith.engine.sampling import Start, denoise
from matsmith.maps.channels import CHANNELS
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map

PROBE = Recipe("red brick wall", steps=4)
FULL_IS_ROUGHER = "With this model, Full quality is slower and rougher than Draft. Use Draft."


def to_array(decoded: Tensor) -> Map:
    return decoded[0, :CHANNELS].clamp(0, 1).contiguous().cpu().permute(1, 2, 0).numpy()


class Drafter:
    def __init__(self, networks: Networks, decode: DecodePath | None) -> None:
        self.networks, self.checkpoint = networks, networks.checkpoint
        self.decode = decode
        """Overrides the checkpoint's choice between the circular and the margin decode."""

    def settle(self, recipe: Recipe) -> Recipe:
        """The recipe with this checkpoint and its defaults written out."""
        steps = recipe.steps or recipe.sampler.steps
        # Refuses a step count before gigabytes are downloaded.
        self.networks.scheduler(steps, few_step=not recipe.sampler.guided)
        native = self.checkpoint.native_side(recipe.sampler.unet)
        return replace(
            recipe,
            size=recipe.size or (native, native),
            steps=steps,
            guidance=recipe.guidance or self.checkpoint.defaults.guidance_for(recipe.sampler),
            model=self.checkpoint.model,
        )

    def size(self, recipe: Recipe) -> Size:
        """A settled recipe's shape within the native size, in pixels.

        Sides snap to the networks' total stride, or the coarsest level would not wrap.
        """
        assert recipe.size
        stride = self.checkpoint.stride(recipe.sampler.unet)
        shrink = min(self.checkpoint.native_side(recipe.sampler.unet) / max(recipe.size), 1)
        width, height = (max(round(side * shrink / stride), 1) * stride for side in recipe.size)
        return width, height

    @torch.inference_mode()
    def latents(
        self,
        recipe: Recipe,
        seeds: list[int],
        plan: Plan,
        on_step: Callable[[int, Tensor], None] = lambda *_: None,
    ) -> Tensor:
        """The final latents of a settled recipe, still scaled."""
        assert recipe.steps and recipe.guidance
        networks, sampler = self.networks, recipe.sampler
        start = self._start(plan)
        columns, rows = (side // networks.autoencoder.factor for side in self.size(recipe))
        condition, local = self._conditions(plan, columns, rows)
        denoiser = networks.denoiser(sampler.unet, condition)
        if sampler.guided:
            if self.checkpoint.defaults.polished and not recipe.negative.strip():
                notify(FULL_IS_ROUGHER)
            negative = networks.conditioner.negative(recipe.negative)
            predict = denoiser.guided(condition, negative, recipe.guidance, len(seeds), local)
        else:
            predict = denoiser.distilled(condition, recipe.guidance, len(seeds), local)
        # Zero padding anchors a new layout. One that is given already wraps.
        unwrapped = 0 if start else int(recipe.steps * self.checkpoint.defaults.unwrapped_share)
        scheduler = networks.scheduler(
            recipe.steps, few_step=not sampler.guided, strength=plan.strength
        )
        shape = (denoiser.config.in_channels, rows, columns)
        on_step(0, torch.empty(0))  # Ends the stages of loading.
        result = denoise(
            predict,
            scheduler,
            seeds,
            shape,
            networks.device,
            start=start,
            unwrapped_steps=unwrapped,
            on_step=on_step,
        )
        if denoiser.replayed:
            denoiser.replayed.ready = True
        return result

    @torch.inference_mode()
    def channels(
        self, recipe: Recipe, seeds: list[int], plan: Plan, label: str = "Generating"
    ) -> list[Map]:
        """H x W x 8 decoded channels of a settled recipe, before the normals are levelled."""
        assert recipe.steps
        steps, total = recipe.steps, recipe.steps + len(seeds)
        label = f"{label}: {plan.stage}" if plan.stage else label

        def on_step(done: int, guess: Tensor) -> None:
            report(
                Progress(label, done, total, preview=self._previews.of(guess) if done == 1 else "")
            )

        latents = self.latents(recipe, seeds, plan, on_step)
        circular = self._decodes_circularly(recipe, text=bool(plan.prompt.strip()))
        autoencoder, results = self.networks.autoencoder, []
        for number, latent in enumerate(latents.split(1)):
            report(Progress(label, steps + number, total))
            decoded = autoencoder.decode_tile(latent, circular=circular)
            self._previews.learn(autoencoder, decoded)
            results.append(to_array(decoded))
        report(Progress(label, total, total))
        return results

    @torch.inference_mode()
    def spare_channels(self, *, text: bool = True) -> list[float]:
        """The means of the channels that hold no map, with which stored maps are encoded."""
        autoencoder = self.networks.autoencoder
        if autoencoder.config.in_channels == CHANNELS:
            return []

        def measure() -> list[float]:
            spare = autoencoder.decode_tile(self._probe(PROBE, text), circular=False)[0, CHANNELS:]
            return spare.mean(dim=(1, 2)).tolist()

        return remembered(f"spare {self.checkpoint.model.revision} {text}", measure)

    @torch.inference_mode()
    def round_trip(self, channels: Map) -> Map:
        """A tile through the autoencoder and back."""
        autoencoder, latents = self.networks.autoencoder, self._encode([channels], text=True)
        return to_array(autoencoder.decode_tile(latents, circular=autoencoder.periodic))

    @cached_property
    def _previews(self) -> Previews:
        return Previews(self.checkpoint.model)

    def _conditions(self, plan: Plan, columns: int, rows: int) -> tuple[Tensor, Local | None]:
        conditioner = self.networks.conditioner
        condition = conditioner.positive(plan.prompt, plan.picture)
        if plan.other is None:
            return condition, None
        # The picture's token, if any, follows the text's and is the same for both.
        other = torch.cat([conditioner.text(plan.other), condition[:, 1:]], dim=1)
        if isinstance(plan.share, int | float):
            return torch.lerp(condition, other, plan.share), None
        share = torch.from_numpy(resize(plan.share, columns, rows))
        return condition, (other, share[None, None])

    def _start(self, plan: Plan) -> Start | None:
        if plan.start is None:
            return None
        latents = self._encode(plan.start, text=bool(plan.prompt.strip()))
        if plan.mask is None:
            return Start(latents)
        mask = torch.from_numpy(plan.mask).to(latents)[None, None]
        return Start(latents, torch.nn.functional.adaptive_max_pool2d(mask, latents.shape[2:]))

    def _encode(self, channels: list[Map], *, text: bool) -> Tensor:
        spare, autoencoder = self.spare_channels(text=text), self.networks.autoencoder
        tiles = (torch.from_numpy(each).permute(2, 0, 1)[None] for each in channels)
        return torch.cat(
            [autoencoder.encode_tile(tile.to(self.networks.device), spare) for tile in tiles]
        )

    def _decodes_circularly(self, recipe: Recipe, *, text: bool) -> bool:
        """Circular decoding is a fast path, for weights on which it agrees with the margin."""
        path = self.decode or self.checkpoint.defaults.decode
        if path != "auto":
            return path == "circular"
        return remembered(
            f"decode {self.checkpoint.model.revision} {recipe.sampler.unet} {text}",
            lambda: self.networks.autoencoder.decodes_agree(self._probe(recipe, text)),
        )

    def _probe(self, like: Recipe, text: bool) -> Tensor:
        """A fixed, seeded draft, from the UNet and the encoder that the job has loaded anyway."""
        noise = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
        plan = Plan(PROBE.prompt) if text else Plan("", Image.fromarray(noise))
        recipe = self.settle(replace(PROBE, quality=like.quality))
        return self.latents(
            recipe, [0], plan, lambda *_: report(Progress("Checking this model, once"))
        )
