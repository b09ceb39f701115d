"""The diffusion stage: the base UNet, on whole tiles."""

import torch
from diffusers import UNet2DConditionModel
from torch import Tensor, nn

from matsmith.training.latents import LAST_TIMESTEP, Latents
from matsmith.training.loop import Run, fit
from matsmith.training.periodic import make_periodic
from matsmith.training.space import without_look

DROP_LOOK, DROP_ALL = 0.08, 0.02
BLOTCH_WEIGHT, CAST_WEIGHT = 0.15, 0.3


def train_diffusion(run: Run) -> None:
    latents = Latents(run)
    settings = run.config.networks["unet"]
    levels = len(settings["block_out_channels"])
    channels, side = latents.values.shape[2:4]
    torch.manual_seed(run.config.seed)
    unet = UNet2DConditionModel(
        sample_size=side,
        in_channels=channels,
        out_channels=channels,
        down_block_types=("DownBlock2D",) * levels,
        up_block_types=("UpBlock2D",) * levels,
        # These two carry the one condition token to every block, without attention there.
        addition_embed_type="text",
        addition_embed_type_num_heads=4,
        resnet_time_scale_shift="scale_shift",
        **settings,
    )
    for name, weight in unet.named_parameters():
        if name.endswith(("conv2.weight", "proj_out.weight", "conv_out.weight")):
            nn.init.zeros_(weight)  # Every block starts as the identity.
    make_periodic(unet)

    def loss(batch: int) -> Tensor:
        clean, conditions = latents.draw(batch)
        lot = torch.rand(batch, 1, 1, device=run.device)
        conditions = torch.where(lot < DROP_LOOK, without_look(conditions), conditions)
        conditions = conditions * (lot >= DROP_ALL)
        # Stratified and skewed high, where the layout is decided. The top 3% is pure noise.
        spread = (torch.arange(batch) + torch.rand(batch)) / batch
        timesteps = (spread**0.7 * 1020).long().clamp(max=LAST_TIMESTEP).to(run.device)
        signal, sigma = latents.levels(timesteps)
        noise = torch.randn_like(clean)
        velocity = unet(signal * clean + sigma * noise, timesteps, conditions).sample
        error = velocity.float() - (signal * noise - sigma * clean)
        # With no condition, the colour is anyone's guess.
        blotches, cast = latents.tint_error(error * sigma * (lot >= DROP_ALL)[..., None])
        return error.square().mean() + BLOTCH_WEIGHT * blotches + CAST_WEIGHT * cast

    fit(run, "diffusion", unet, loss)
    run.publish(unet, "unet")
    run.publish(latents.scheduler, "scheduler")
