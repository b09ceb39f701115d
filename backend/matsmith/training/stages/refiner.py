"""The refiner stage: a UNet for crops at full resolution, saved as `unet_refiner`."""

from dataclasses import replace

import numpy as np
import torch
from diffusers import UNet2DConditionModel
from torch import Tensor

from matsmith.contract.models import Part
from matsmith.engine.models.checkpoint import Checkpoint
from matsmith.maps import enlarging
from matsmith.maps.resizing import resize
from matsmith.training.data.conditions import conditions_of
from matsmith.training.data.latents import encode_tiles
from matsmith.training.data.tiles import draw_crops, draw_tiles
from matsmith.training.loop import fit
from matsmith.training.losses import terms as losses
from matsmith.training.periodic import make_periodic
from matsmith.training.run import Run
from matsmith.training.schedule import Schedule
from matsmith.training.unets import new_unet

# Below the first, an enlargement is too far from the real thing for the noise to explain.
TIMESTEPS = (39, 600)


def train_refiner(run: Run) -> None:
    crops, schedule, settings = draw_crops(run), Schedule.of(run), run.config.refiner
    conditions = conditions_of(run, draw_tiles(run))
    sharp = soft = encode_tiles(run, "crop-latents.pt", crops)
    if settings.enlarged:
        soft = encode_tiles(run, "enlarged-latents.pt", crops, _shrink_and_enlarge)
    channels, cells = sharp.shape[2:4]
    factor = run.config.size // cells
    side = min(settings.crop // factor, cells)
    torch.manual_seed(run.config.seed)
    if own := run.config.networks[Part.REFINER_UNET]:
        unet = new_unet(run.config.networks[Part.BASE_UNET] | own, channels, cells)
    else:
        unet = run.inherited(UNet2DConditionModel, Part.REFINER_UNET)
        unet = unet or run.published(UNet2DConditionModel, Part.BASE_UNET).requires_grad_(True)
    make_periodic(unet)

    def step(start: Tensor, timesteps: Tensor, tokens: Tensor) -> Tensor:
        noisy = schedule.mix(start, torch.randn_like(start) * settings.noise, timesteps)
        return schedule.unmix(noisy, unet(noisy, timesteps, tokens).sample, timesteps)[0]

    def loss(batch: int, _: float) -> dict[str, Tensor]:
        sets, numbers = crops.choose(batch)
        top, left = torch.randint(cells - side + 1, (2,)).tolist()
        clean, start = (
            values[sets, numbers, :, top : top + side, left : left + side].to(run.device).float()
            for values in (sharp, soft)
        )
        tokens = conditions.draw(sets, numbers * 0)[:, None].to(run.device)
        low, high = TIMESTEPS
        timesteps = (low + torch.rand(batch) ** 2 * (high - low)).long().to(run.device)
        if not settings.enlarged:  # The same as the error of the predicted noise.
            signal, sigma = schedule.levels(timesteps)
            error = step(start, timesteps, tokens) - clean
            return {"denoising": (error * signal / sigma).square().mean()}
        start, timesteps, tokens = (torch.cat([x, x]) for x in (start, timesteps, tokens))
        twice = step(step(start, timesteps, tokens), timesteps * 3 // 5, tokens)  # As in a bake.
        inside = (..., slice(1, -1), slice(1, -1))  # A crop does not wrap.
        first, second = twice[inside].chunk(2)
        return {"energy": losses.energy(first, second, clean[inside], settings.spread)}

    fit(run, "refiner", unet, loss)
    run.publish(unet, Part.REFINER_UNET)
    run.publish_defaults(replace(Checkpoint(str(run.out)).defaults, refiner_noise=settings.noise))


def _shrink_and_enlarge(channels: np.ndarray) -> np.ndarray:
    side = len(channels)
    small = resize(channels, *[side // enlarging.MAX_STAGE_RATIO] * 2)
    return np.moveaxis(enlarging.enlarge(small, (side, side)), 0, 2)
