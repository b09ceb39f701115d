"""The diffusion stage: the base UNet, on whole tiles."""

import torch
from diffusers import UNet2DConditionModel
from torch import Tensor

from matsmith.contract.models import Part
from matsmith.training.data.latents import Latents
from matsmith.training.loop import Loss, fit
from matsmith.training.periodic import make_periodic
from matsmith.training.run import Run
from matsmith.training.schedule import Schedule
from matsmith.training.unets import new_unet


def train_diffusion(run: Run) -> None:
    latents = Latents(run)
    torch.manual_seed(run.config.seed)
    unet = run.inherited(UNet2DConditionModel, Part.BASE_UNET) or new_unet(
        run.config.networks[Part.BASE_UNET], *latents.values.shape[2:4]
    )
    make_periodic(unet)
    fit(run, "diffusion", unet, supervised(run, latents, unet))
    run.publish(unet, Part.BASE_UNET)


def supervised(run: Run, latents: Latents, unet: UNet2DConditionModel) -> Loss:
    schedule = Schedule.of(run)

    def loss(batch: int, _: float) -> dict[str, Tensor]:
        clean, conditions = latents.draw(batch)
        conditions, kept = latents.drop(conditions)
        timesteps = schedule.timesteps(batch, run.config.sampling.skew)
        noise = torch.randn_like(clean)
        noisy = schedule.mix(clean, noise, timesteps)
        prediction = unet(noisy, timesteps, conditions).sample.float()
        # With no condition, the colour is anyone's guess.
        error = (schedule.unmix(noisy, prediction, timesteps)[0] - clean) * kept[..., None]
        target = schedule.target(clean, noise, timesteps)
        return {"denoising": (prediction - target).square().mean()} | latents.tint(error, error)

    return loss
