"""From noise to latents, with the few-step UNet or the base one.

Latents and the scheduler stay in fp32 whatever the UNet's precision.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any

import torch
from diffusers import DDIMScheduler, LCMScheduler
from torch import Tensor

from matsmith.contract.errors import InputError
from matsmith.contract.models import Quality
from matsmith.engine.layers import mode

Predict = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Start:
    """Latents to noise and denoise, instead of pure noise."""

    latents: Tensor
    mask: Tensor | None = None
    """1 in the cells that may change, and 0 in those that end as they began."""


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
        raise InputError(
            f"The few-step model takes at most {most} steps. Use the {Quality.FULL} quality."
        )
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
    *,
    start: Start | None = None,
    unwrapped_steps: int = 0,
    on_step: Callable[[int, Tensor], None] = lambda *_: None,
) -> Tensor:
    """From pure noise, or from `start` noised to the scheduler's first timestep.

    `on_step` hears how many steps are done, and what the last expects the result to be.
    Each variant has its own CPU generator, so a seed means the same anywhere, in any batch.
    """
    generators = [torch.Generator().manual_seed(seed) for seed in seeds]
    noise = torch.stack([torch.randn(shape, generator=generator) for generator in generators])
    latents = noise = noise.to(device) * scheduler.init_noise_sigma
    if start:
        latents = scheduler.add_noise(start.latents, noise, scheduler.timesteps[:1])
    for step, timestep in enumerate(scheduler.timesteps):
        with mode.running(wrap=step >= unwrapped_steps):
            prediction = predict(latents, timestep.to(device))
        latents, guess = scheduler.step(
            prediction, timestep, latents, generator=generators, return_dict=False
        )
        if start and start.mask is not None:
            following = scheduler.timesteps[step + 1 : step + 2]
            kept = start.latents
            kept = scheduler.add_noise(kept, noise, following) if len(following) else kept
            latents = torch.lerp(kept, latents, start.mask)
        on_step(step + 1, guess)
    return latents
