"""The second stage: enlarge, noise, and denoise in two few-step passes over shifting patches."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from matsmith.contract.errors import is_out_of_memory
from matsmith.contract.models import Part
from matsmith.contract.progress import Progress
from matsmith.engine import memory
from matsmith.engine.layers import mode
from matsmith.engine.models.autoencoder import MARGIN_SHARE
from matsmith.engine.models.networks import Networks
from matsmith.engine.refining.patches import Grid, Work, blend
from matsmith.engine.reporting import check_cancelled, report
from matsmith.maps import enlarging
from matsmith.maps.channels import CHANNELS
from matsmith.maps.surface import Map

STEPS = 2
MIN_STRENGTH = 0.04  # Two steps need two of the scheduler's fifty timesteps.
UNET_MARGIN_SHARE = 16
WHOLE_SIDES = 2
# The cost of a patch, for the progress bar.
ENCODE_COST, DENOISE_COST, DECODE_COST = 5, 2, 11


class DiffusionRefiner:
    """One job's refiner: a prompt's condition, and the networks that work under it."""

    def __init__(
        self,
        networks: Networks,
        condition: Tensor,
        spare: list[float],
        part: Part | None = None,
        steps: int = STEPS,
    ) -> None:
        self.networks, self.condition, self.spare = networks, condition, spare
        self.autoencoder = networks.autoencoder
        own = networks.checkpoint.has(Part.REFINER_UNET)
        part = part or (Part.REFINER_UNET if own else Part.LCM_UNET)
        self.denoiser = networks.denoiser(part, condition)
        self.steps = steps
        self.native: int = self.denoiser.config.sample_size
        defaults = networks.checkpoint.defaults
        self.guidance = defaults.guidance
        self._noise = defaults.refiner_noise if part == Part.REFINER_UNET else 1.0
        # A patch does not wrap. Its rim is discarded, so each network gets the padding it knows.
        self._patches_wrap = defaults.unwrapped_share == 0
        self.largest_whole = WHOLE_SIDES * self.native
        """In cells: up to this side, a canvas is one periodic pass with no overlaps to pay for."""
        self._advance: Callable[[int], None] = lambda _: None

    @torch.inference_mode()
    def refine(self, draft: Map, size: tuple[int, int], strength: float, seed: int) -> Map:
        """H x W x 8 channels at `size`, which average back down to the draft."""
        stages = enlarging.stages(draft.shape[1::-1], size)
        factor = self.autoencoder.factor
        shapes = [
            (math.ceil(height / factor), math.ceil(width / factor)) for width, height in stages
        ]
        total = sum(
            self._passes(self.vae_grid(shape)) * (ENCODE_COST + DECODE_COST)
            + self._passes(self.unet_grid(shape)) * self.steps * DENOISE_COST
            for shape in shapes
        )
        done, start = 0, time.monotonic()

        def advance(cost: int) -> None:
            nonlocal done
            done = min(done + cost, total)
            left = (time.monotonic() - start) * (total - done) / done if done else None
            report(Progress("Refining", done, total, left))

        self._advance = advance
        advance(0)
        generator = torch.Generator().manual_seed(seed)
        channels = draft
        for stage, (rows, columns) in zip(stages, shapes, strict=True):
            planes = enlarging.enlarge(channels, (columns * factor, rows * factor))
            latents = self.encode(torch.from_numpy(planes))
            del planes
            latents = self.denoise(latents, max(strength, MIN_STRENGTH), generator)
            shrink = min(self.native * factor / max(stage), 1)
            channels = enlarging.add_detail(
                channels, self.decode(latents).numpy(), stage, shrink, check_cancelled
            )
        return channels

    def vae_grid(self, shape: tuple[int, int]) -> Grid:
        """Each patch is a published decode: the native size and a margin of one eighth."""
        margin = max(self.native // MARGIN_SHARE, 1)
        return Grid(shape, self.native + 2 * margin, margin)

    def unet_grid(self, shape: tuple[int, int]) -> Grid:
        return Grid(shape, self.native, max(self.native // UNET_MARGIN_SHARE, 1))

    def encode(self, planes: Tensor) -> Tensor:
        factor = self.autoencoder.factor
        grid = self.vae_grid((planes.shape[1] // factor, planes.shape[2] // factor))
        return self._tiled(planes, grid, self._encode_patches, ENCODE_COST)

    def decode(self, latents: Tensor) -> Tensor:
        grid = self.vae_grid((latents.shape[1], latents.shape[2]))
        return self._tiled(latents, grid, self._decode_patches, DECODE_COST)

    def denoise(self, source: Tensor, strength: float, generator: torch.Generator) -> Tensor:
        scheduler = self.networks.scheduler(self.steps, few_step=True, strength=strength)
        latents = source[None]
        batch = memory.batch_for(self.networks.device, self.denoiser.working_bytes(self.native**2))
        for timestep in scheduler.timesteps:
            noise = torch.randn(latents.shape, generator=generator) * self._noise
            latents = scheduler.add_noise(latents, noise, timestep[None])
            down, across = torch.randint(self.native, (2,), generator=generator).tolist()
            grid = replace(self.unet_grid((source.shape[1], source.shape[2])), shift=(down, across))
            predict = partial(self._denoise_patches, timestep)
            prediction = self._whole(latents[0], grid, predict, None, DENOISE_COST)
            if prediction is None:
                with mode.running(wrap=self._patches_wrap):
                    prediction = self._blend(latents[0], grid, predict, batch, DENOISE_COST)
            latents = scheduler.step(prediction[None], timestep, latents, generator).denoised
        return latents[0]

    @torch.inference_mode()
    def seconds_per_pixel(self) -> float:
        """What refining costs on this device, from timing one patch of each kind of work."""
        report(Progress("Timing this device"))
        vae, unet = (grid((1, 1)) for grid in (self.vae_grid, self.unet_grid))
        factor, side = self.autoencoder.factor, vae.window * self.autoencoder.factor
        planes = torch.rand(1, CHANNELS, side, side)
        latents = torch.randn(1, self.denoiser.config.in_channels, unet.window, unet.window)
        draft = np.full((256, 256, CHANNELS), 0.5, np.float32)
        timed = partial(_time, device=self.networks.device)
        per_patch = [
            timed(lambda: self._decode_patches(self._encode_patches(planes)).cpu()),
            timed(lambda: self._denoise_patches(torch.tensor(499), latents).cpu()) * self.steps,
            timed(
                lambda: enlarging.add_detail(
                    draft, enlarging.enlarge(draft, (1024, 1024)), (1024, 1024), 1
                )
            )
            * 2,
        ]
        sides = [(grid.window - 2 * grid.margin) * factor for grid in (vae, unet)] + [1024]
        return sum(seconds / side**2 for seconds, side in zip(per_patch, sides, strict=True))

    def _tiled(self, canvas: Tensor, grid: Grid, work: Work, cost: int) -> Tensor:
        """All patches share one set of norm statistics, or each would get a tint of its own."""
        statistics: mode.NormStatistics = {}
        patched = partial(mode.running, wrap=self.autoencoder.periodic, statistics=statistics)
        with patched():  # At the native size, with the share of border that it was trained on.
            work(replace(grid, window=self.native).mosaic(canvas))
        # With its statistics fixed, a network cannot lean on its border, so it may wrap.
        if (whole := self._whole(canvas, grid, work, statistics, cost)) is not None:
            return whole
        each = self.autoencoder.working_bytes(grid.window**2)
        batch = memory.batch_for(self.networks.device, each)
        with patched():
            return self._blend(canvas, grid, work, batch, cost)

    def _windows(self, shape: tuple[int, int]) -> tuple[int, int] | None:
        """For a canvas that can go whole: into how many windows attention divides each side."""
        down, across = (math.ceil(side / self.native) for side in shape)
        stride = 2 ** (len(self.denoiser.config.block_out_channels) - 1)
        even = shape[0] % (down * stride) == 0 and shape[1] % (across * stride) == 0
        size = self.autoencoder.working_bytes(math.prod(shape))
        fits = max(shape) <= self.largest_whole and memory.fits(self.networks.device, size)
        return (down, across) if even and fits else None

    def _passes(self, grid: Grid) -> int:
        return math.prod(count) if (count := self._windows(grid.shape)) else len(grid)

    def _whole(
        self,
        canvas: Tensor,
        grid: Grid,
        work: Work,
        statistics: mode.NormStatistics | None,
        cost: int,
    ) -> Tensor | None:
        """`None` where the canvas is too large, or memory runs out."""
        if (count := self._windows(grid.shape)) is None:
            return None
        down, across = (shift / side for shift, side in zip(grid.shift, grid.shape, strict=True))
        windows = mode.Windows(count, (down, across))
        try:
            with mode.running(wrap=True, windows=windows, statistics=statistics):
                result = work(canvas[None])[0].cpu()
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            self.largest_whole = 0
            return None
        self._advance(math.prod(count) * cost)
        return result

    def _blend(self, canvas: Tensor, grid: Grid, work: Work, batch: int, cost: int) -> Tensor:
        beside = self.networks.device.type != "cpu"
        return blend(canvas, grid, work, batch, lambda n: self._advance(n * cost), beside=beside)

    def _encode_patches(self, patches: Tensor) -> Tensor:
        return self.autoencoder.encode(patches.to(self.networks.device), self.spare)

    def _decode_patches(self, patches: Tensor) -> Tensor:
        return self.autoencoder.decode(patches.to(self.networks.device))[:, :CHANNELS]

    def _denoise_patches(self, timestep: Tensor, patches: Tensor) -> Tensor:
        predict = self.denoiser.distilled(self.condition, self.guidance, len(patches))
        return predict(patches.to(self.networks.device), timestep.to(self.networks.device))


def _time(work: Callable[[], object], device: torch.device) -> float:
    """A first run also warms up. On a CPU that is brief, but a GPU may search long for kernels."""
    for _ in range(2):
        start = time.perf_counter()
        work()
        if (seconds := time.perf_counter() - start) > 3 and device.type == "cpu":
            break
    return seconds
