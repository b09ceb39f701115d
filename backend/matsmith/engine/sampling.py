"""From noise to latents, with the few-step UNet or the base one.

Latents and the scheduler stay in fp32 whatever the UNet's precision.
"""

import math
from collections.abc import Callable
from inspect import signature
from typing import Any

import torch
from diffusers import DDIMScheduler, LCMScheduler, UNet2DConditionModel
from torch import Tensor

from matsmith.contract.errors import InputError
from matsmith.contract.progress import Progress
from matsmith.engine.checkpoint import KEY_FILES, Checkpoint
from matsmith.engine.graphs import Replayed, cuda_capture
from matsmith.engine.layers import Controls
from matsmith.engine.loading import place, read_weights

Predict = Callable[[Tensor, Tensor], Tensor]


class Denoiser:
    """A tuned UNet that takes and returns fp32."""

    def __init__(
        self, checkpoint: Checkpoint, part: str, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.device, self.dtype, self.controls = device, dtype, Controls()
        file = checkpoint.folder(part) / KEY_FILES[part]
        checkpoint.listen(Progress(f"Loading {part}"))
        with checkpoint.reading(part):
            self.unet: Any = read_weights(
                UNet2DConditionModel, checkpoint.config(part), file, dtype
            )
        self.config: Any = self.unet.config
        self._guides_mean = checkpoint.habits.guides_mean
        whole = place(self.unet, self.controls, device)
        self.replayed = None
        if whole and device.type == "cuda" and not torch.version.hip:
            self.replayed = Replayed(self._forward, cuda_capture())

    def distilled(self, condition: Tensor, guidance: float, batch: int) -> Predict:
        """One pass a step. The guidance is an input, where the UNet has one for it."""
        tokens = condition.to(self.device, self.dtype).expand(batch, -1, -1)
        embedding = None
        if width := self.config.time_cond_proj_dim:
            embedding = embed_guidance(torch.full((batch,), guidance), width)
            embedding = embedding.to(self.device, self.dtype)
        return lambda latents, timestep: self._run(latents, timestep, tokens, embedding)

    def guided(self, condition: Tensor, negative: Tensor, guidance: float, batch: int) -> Predict:
        """Classifier-free guidance. Repeating the negative's one token changes no attention."""
        pair = torch.cat([negative.expand_as(condition), condition])
        tokens = pair.to(self.device, self.dtype).repeat_interleave(batch, dim=0)

        def predict(latents: Tensor, timestep: Tensor) -> Tensor:
            away, towards = self._run(latents.repeat(2, 1, 1, 1), timestep, tokens, None).chunk(2)
            return guide(towards, away, guidance, mean=self._guides_mean)

        return predict

    def _run(
        self, latents: Tensor, time: Tensor, tokens: Tensor, guidance: Tensor | None
    ) -> Tensor:
        inputs = (latents, time, tokens, *([] if guidance is None else [guidance]))
        if self.replayed is None or self.controls.windows.count != (1, 1):
            return self._forward(*inputs)
        with torch.cuda.device(self.device):
            return self.replayed(self.controls.wrap, *inputs)

    def _forward(
        self, latents: Tensor, time: Tensor, tokens: Tensor, guidance: Tensor | None = None
    ) -> Tensor:
        result = self.unet(latents.to(self.dtype), time, tokens, timestep_cond=guidance).sample
        return result.float()


def guide(towards: Tensor, away: Tensor, guidance: float | Tensor, *, mean: bool) -> Tensor:
    push = towards - away
    if not mean:
        push = push - push.mean(dim=(2, 3), keepdim=True)
    return towards + (guidance - 1) * push


def embed_guidance(guidance: Tensor, width: int) -> Tensor:
    """Sines, then cosines, of (guidance - 1) x 1000."""
    half = width // 2
    frequencies = torch.exp(torch.arange(half) * -(math.log(10000) / (half - 1)))
    angles = ((guidance - 1) * 1000)[:, None] * frequencies
    return torch.nn.functional.pad(torch.cat([angles.sin(), angles.cos()], dim=1), (0, width % 2))


def make_scheduler(
    config: dict[str, Any], steps: int, *, few_step: bool, strength: float = 1.0
) -> Any:
    kind = LCMScheduler if few_step else DDIMScheduler
    scheduler = kind(**{key: config[key] for key in config.keys() & signature(kind).parameters})
    if few_step and steps > (most := scheduler.config.original_inference_steps):
        raise InputError(f"The few-step model takes at most {most} steps. Use the full quality.")
    if few_step:
        # Each step needs one of the timesteps that lie below the strength.
        strength = max(strength, 1.001 / most)
        scheduler.set_timesteps(min(steps, int(most * strength)), strength=strength)
    else:
        scheduler.set_timesteps(steps)
        scheduler.timesteps = scheduler.timesteps[-max(round(steps * strength), 1) :]
    return scheduler


def denoise(
    predict: Predict,
    scheduler: Any,
    seeds: list[int],
    shape: tuple[int, int, int],
    device: torch.device,
    before_step: Callable[[int], None],
    start: Tensor | None = None,
    on_guess: Callable[[Tensor], None] = lambda _: None,
) -> Tensor:
    """From pure noise, or from the latents `start` noised to the scheduler's first timestep.

    `on_guess` hears what the first step expects the result to be.
    Each variant has its own CPU generator, so a seed means the same anywhere, in any batch.
    """
    generators = [torch.Generator().manual_seed(seed) for seed in seeds]
    noise = torch.stack([torch.randn(shape, generator=generator) for generator in generators])
    latents = noise.to(device) * scheduler.init_noise_sigma
    if start is not None:
        latents = scheduler.add_noise(start, latents, scheduler.timesteps[:1])
    for step, timestep in enumerate(scheduler.timesteps):
        before_step(step)
        prediction = predict(latents, timestep.to(device))
        latents, guess = scheduler.step(
            prediction, timestep, latents, generator=generators, return_dict=False
        )
        if step == 0:
            on_guess(guess)
    return latents
