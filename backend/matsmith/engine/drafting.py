"""The base stage: a tile of up to the native size, from noise."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from matsmith.contract.progress import Listener, Progress, ignore
from matsmith.contract.recipe import QUALITY_STEPS, Recipe
from matsmith.engine.checkpoint import DecodePath
from matsmith.engine.findings import remembered
from matsmith.engine.glimpses import Glimpses
from matsmith.engine.layers import Windows
from matsmith.engine.networks import Networks
from matsmith.engine.sampling import denoise
from matsmith.maps.material import CHANNELS
from matsmith.maps.surface import Map

PROBE_PROMPT = "red brick wall"
PROBE_STEPS = 4


def unet_part(recipe: Recipe) -> str:
    return "unet" if recipe.quality == "full" else "unet_lcm"


def _to_array(decoded: Tensor) -> Map:
    return decoded[0, :CHANNELS].clamp(0, 1).permute(1, 2, 0).contiguous().cpu().numpy()


@dataclass(frozen=True)
class Start:
    """H x W x 8 channels for each seed to be noised and denoised, instead of pure noise."""

    channels: list[Map]
    strength: float


class Drafter:
    def __init__(self, networks: Networks, decode: DecodePath | None) -> None:
        self.networks, self.checkpoint = networks, networks.checkpoint
        self.decode = decode
        """Overrides the checkpoint's choice between the circular and the margin decode."""

    def settle(self, recipe: Recipe) -> Recipe:
        """The recipe with this checkpoint's defaults written out."""
        steps = recipe.steps or QUALITY_STEPS[recipe.quality]
        # Refuses a step count before gigabytes are downloaded.
        self.networks.scheduler(steps, few_step=recipe.quality != "full")
        native = self.checkpoint.native_side(unet_part(recipe))
        habits = self.checkpoint.habits
        own = habits.full_guidance if recipe.quality == "full" else None
        guidance = recipe.guidance or own or habits.guidance
        return replace(recipe, size=recipe.size or (native, native), steps=steps, guidance=guidance)

    @torch.inference_mode()
    def latents(
        self,
        recipe: Recipe,
        seeds: list[int],
        photo: Image.Image | None = None,
        on_step: Callable[[int], None] = lambda _: None,
        start: tuple[Tensor, float] | None = None,
        on_guess: Callable[[Tensor], None] = lambda _: None,
    ) -> Tensor:
        """The final latents of a settled recipe, still scaled."""
        assert recipe.size and recipe.steps and recipe.guidance
        networks = self.networks
        condition = networks.conditioner.positive(recipe.prompt, photo)
        denoiser = networks.denoiser(unet_part(recipe), condition)
        if recipe.quality == "full":
            negative = networks.conditioner.negative(recipe.negative)
            predict = denoiser.guided(condition, negative, recipe.guidance, len(seeds))
        else:
            predict = denoiser.distilled(condition, recipe.guidance, len(seeds))
        source, strength = start or (None, 1.0)
        # Zero padding anchors a new layout. One that is given already wraps.
        first_wrapped = 0 if start else int(recipe.steps * self.checkpoint.habits.unwrapped_share)

        def before_step(step: int) -> None:
            denoiser.controls.wrap = step >= first_wrapped
            denoiser.controls.pulse = partial(on_step, step)
            on_step(step)

        scheduler = networks.scheduler(
            recipe.steps, few_step=recipe.quality != "full", strength=strength
        )
        columns, rows = (side // networks.autoencoder.factor for side in self.size(recipe))
        shape = (denoiser.config.in_channels, rows, columns)
        denoiser.controls.windows = Windows()
        result = denoise(
            predict, scheduler, seeds, shape, networks.device, before_step, source, on_guess
        )
        if denoiser.replayed:
            denoiser.replayed.ready = True
        return result

    def size(self, recipe: Recipe) -> tuple[int, int]:
        """A settled recipe's shape within the native size, in pixels.

        Sides snap to the networks' total stride, or the coarsest level would not wrap.
        """
        assert recipe.size
        part = unet_part(recipe)
        native, unet = self.checkpoint.native_side(part), self.checkpoint.config(part)
        stride = native // unet["sample_size"] * 2 ** (len(unet["block_out_channels"]) - 1)
        shrink = min(native / max(recipe.size), 1)
        width, height = (max(round(side * shrink / stride), 1) * stride for side in recipe.size)
        return width, height

    @torch.inference_mode()
    def channels(
        self,
        recipe: Recipe,
        seeds: list[int],
        photo: Image.Image | None = None,
        progress: Listener = ignore,
        label: str = "Generating",
        start: Start | None = None,
    ) -> list[Map]:
        """H x W x 8 decoded channels of a settled recipe, before the normals are levelled."""
        assert recipe.steps
        steps, total = recipe.steps, recipe.steps + len(seeds)
        source = (self._encode(start, recipe, progress, label), start.strength) if start else None

        def show(guess: Tensor) -> None:
            progress(Progress(label, 1, total, glimpse=self._glimpses.of(guess)))

        latents = self.latents(
            recipe, seeds, photo, lambda n: progress(Progress(label, n, total)), source, show
        )
        circular = self._decodes_circularly(recipe, progress)
        autoencoder, results = self.networks.autoencoder, []
        for number, latent in enumerate(latents.split(1)):
            autoencoder.controls.pulse = partial(progress, Progress(label, steps + number, total))
            decoded = autoencoder.decode_tile(latent, circular=circular)
            self._glimpses.learn(autoencoder, decoded)
            results.append(_to_array(decoded))
        progress(Progress(label, total, total))
        return results

    @torch.inference_mode()
    def spare_channels(self, *, text: bool, progress: Listener) -> list[float]:
        """The means of the channels that hold no map, with which stored maps are encoded."""
        autoencoder = self.networks.autoencoder
        if autoencoder.config.in_channels == CHANNELS:
            return []

        def measure() -> list[float]:
            latents = self._probe(Recipe(PROBE_PROMPT), text, progress)
            spare = autoencoder.decode_tile(latents, circular=False)[0, CHANNELS:]
            return spare.mean(dim=(1, 2)).tolist()

        return remembered(f"spare {self.checkpoint.source.revision} {text}", measure)

    @torch.inference_mode()
    def round_trip(self, channels: Map, progress: Listener = ignore) -> Map:
        """A tile through the autoencoder and back."""
        latents = self._encode(Start([channels], 0), Recipe(PROBE_PROMPT), progress, "Encoding")
        circular = self.checkpoint.habits.decode == "circular"
        decoded = self.networks.autoencoder.decode_tile(latents, circular=circular)
        return _to_array(decoded)

    @cached_property
    def _glimpses(self) -> Glimpses:
        return Glimpses(self.checkpoint.source.revision)

    def _encode(self, start: Start, recipe: Recipe, progress: Listener, label: str) -> Tensor:
        spare = self.spare_channels(text=bool(recipe.prompt.strip()), progress=progress)
        autoencoder = self.networks.autoencoder
        autoencoder.controls.pulse = partial(progress, Progress(label))
        tiles = (torch.from_numpy(each).permute(2, 0, 1)[None] for each in start.channels)
        return torch.cat(
            [autoencoder.encode_tile(tile.to(self.networks.device), spare) for tile in tiles]
        )

    def _decodes_circularly(self, recipe: Recipe, progress: Listener) -> bool:
        """Circular decoding is a fast path that each set of weights has to earn."""
        path = self.decode or self.checkpoint.habits.decode
        if path != "auto":
            return path == "circular"
        text = bool(recipe.prompt.strip())
        return remembered(
            f"decode {self.checkpoint.source.revision} {unet_part(recipe)} {text}",
            lambda: self.networks.autoencoder.decodes_agree(self._probe(recipe, text, progress)),
        )

    def _probe(self, like: Recipe, text: bool, progress: Listener) -> Tensor:
        """A fixed, seeded draft, from the UNet and the encoder that the job has loaded anyway."""
        pulse = partial(progress, Progress("Checking this model, once"))
        recipe = self.settle(Recipe(PROBE_PROMPT, quality=like.quality, steps=PROBE_STEPS))
        photo = None
        if not text:
            recipe = replace(recipe, prompt="", image="0" * 64)
            photo = Image.fromarray(
                np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
            )
        self.networks.autoencoder.controls.pulse = pulse
        return self.latents(recipe, [0], photo, lambda _: pulse())
