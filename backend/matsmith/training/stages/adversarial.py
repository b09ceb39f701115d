"""The semi-supervised stage: unlabelled textures, held to real materials by a latent critic."""

import copy

import torch
from diffusers import AutoencoderKL, UNet2DConditionModel
from torch import Tensor, nn

from matsmith.contract.models import Part
from matsmith.training.data.conditions import Encoded
from matsmith.training.data.latents import Latents, rolled
from matsmith.training.data.textures import draw_textures
from matsmith.training.data.tiles import Tiles, to_network
from matsmith.training.loop import fit, restore
from matsmith.training.losses import terms as losses
from matsmith.training.periodic import make_periodic
from matsmith.training.run import Run
from matsmith.training.schedule import Schedule
from matsmith.training.stages.autoencoder import texture_encoder
from matsmith.training.unets import encoder_features


class LatentCritic(nn.Module):
    """The UNet's way down, with its weights, and a score for each cell at the bottom."""

    def __init__(self, unet: UNet2DConditionModel) -> None:
        super().__init__()
        self.unet = copy.deepcopy(unet)
        del self.unet.mid_block, self.unet.up_blocks, self.unet.conv_norm_out, self.unet.conv_out
        width = unet.config.block_out_channels[-1]
        self.score = nn.Sequential(nn.GroupNorm(1, width), nn.SiLU(), nn.Conv2d(width, 1, 1))

    def forward(self, latents: Tensor, timesteps: Tensor, conditions: Tensor) -> Tensor:
        *_, bottom = encoder_features(self.unet, latents, timesteps, conditions)
        return self.score(bottom)


def train_adversarial(run: Run) -> None:
    latents, schedule = Latents(run), Schedule.of(run)
    tiles, captions = draw_textures(run)
    textures = run.cached("texture-latents.pt", lambda: _encode(run, tiles), ("texture",))["values"]
    described = Encoded(run, "textures", tiles, captions)
    torch.manual_seed(run.config.seed)
    unet = run.published(UNet2DConditionModel, Part.BASE_UNET).requires_grad_(True)
    make_periodic(unet)
    critic = LatentCritic(unet)

    def loss(batch: int, _: float) -> dict[str, Tensor]:
        count, chosen = max(batch // 2, 1), tiles.choose(max(batch // 2, 1))
        materials, conditions = latents.draw(count)
        clean = torch.cat([materials, rolled(textures[chosen], run.device)])
        conditions = torch.cat([conditions, described.draw(*chosen)[:, None].to(run.device)])
        now = schedule.timesteps(count, run.config.sampling.skew).repeat(2)
        return semi_supervised(run, schedule, unet, critic, clean, latents.drop(conditions)[0], now)

    fit(run, "adversarial", nn.ModuleDict({"unet": unet, "critic": critic}), loss)
    run.publish(unet, Part.BASE_UNET)


def semi_supervised(
    run: Run,
    schedule: Schedule,
    unet: UNet2DConditionModel,
    critic: nn.Module,
    clean: Tensor,
    conditions: Tensor,
    now: Tensor,
) -> dict[str, Tensor]:
    """The first half of the batch is materials, and the second is textures."""
    weights, count = run.config.weights, len(clean) // 2
    noise = torch.randn_like(clean)
    noisy = schedule.mix(clean, noise, now)
    prediction = unet(noisy, now, conditions).sample.float()
    labelled, unlabelled = (prediction - schedule.target(clean, noise, now)).square().chunk(2)
    # A sampler's step: one timestep of the thousand would leave the critic nothing to see.
    then = (now - run.config.sampling.skip).clamp(min=0)
    fake = schedule.step(noisy, prediction, now, then)
    real = schedule.mix(clean, noise, then)[:count]
    with losses.frozen(critic):
        fooling = losses.fooling(critic(fake, then, conditions))
    return {
        "denoising": labelled.mean(),
        "unlabelled": weights.unlabelled * unlabelled.mean(),
        "adversarial": weights.latent_adversarial * fooling,
        "critic": losses.hinge(
            critic(real, then[:count], conditions[:count]), critic(fake.detach(), then, conditions)
        ),
    }


@torch.no_grad()
def _encode(run: Run, tiles: Tiles) -> dict[str, Tensor]:
    encoder = texture_encoder(run).to(run.device)
    restore(run, "texture", encoder)
    scale = AutoencoderKL.load_config(run.out / Part.VAE)["scaling_factor"]
    values = [encoder(to_network(pair).to(run.device)).chunk(2, dim=1)[0] for pair in tiles.pixels]
    return {"values": (torch.stack(values) * scale).to("cpu", torch.float16)}
