"""The noise schedule, for a UNet that predicts either the noise or the velocity."""

import torch
from diffusers import DDIMScheduler
from torch import Tensor

from matsmith.contract.models import Part
from matsmith.training.run import Run

LAST_TIMESTEP = 999


class Schedule:
    def __init__(self, scheduler: DDIMScheduler, device: torch.device) -> None:
        self.alphas = scheduler.alphas_cumprod.to(device)
        self.predicts_noise = scheduler.config.prediction_type == "epsilon"

    @classmethod
    def of(cls, run: Run) -> Schedule:
        return cls(DDIMScheduler.from_pretrained(run.out / Part.SCHEDULER), run.device)

    def timesteps(self, count: int, skew: float) -> Tensor:
        """Stratified. The top 2% is the last timestep, where every draft begins."""
        spread = (torch.arange(count) + torch.rand(count)) / count
        return (spread**skew * 1020).long().clamp(max=LAST_TIMESTEP).to(self.alphas.device)

    def levels(self, timesteps: Tensor) -> tuple[Tensor, Tensor]:
        """The weights of signal and noise, shaped to multiply latents."""
        signal = self.alphas[timesteps][:, None, None, None]
        return signal.sqrt(), (1 - signal).sqrt()

    def mix(self, clean: Tensor, noise: Tensor, timesteps: Tensor) -> Tensor:
        signal, sigma = self.levels(timesteps)
        return signal * clean + sigma * noise

    def target(self, clean: Tensor, noise: Tensor, timesteps: Tensor) -> Tensor:
        signal, sigma = self.levels(timesteps)
        return noise if self.predicts_noise else signal * noise - sigma * clean

    def unmix(self, noisy: Tensor, prediction: Tensor, timesteps: Tensor) -> tuple[Tensor, Tensor]:
        """The clean latents and the noise that a prediction implies."""
        (signal, sigma), prediction = self.levels(timesteps), prediction.float()
        if self.predicts_noise:
            return (noisy - sigma * prediction) / signal, prediction
        return signal * noisy - sigma * prediction, sigma * noisy + signal * prediction

    def step(self, noisy: Tensor, prediction: Tensor, now: Tensor, then: Tensor) -> Tensor:
        """One DDIM step."""
        return self.mix(*self.unmix(noisy, prediction, now), then)
