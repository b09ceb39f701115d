"""The autoencoder's three stages: maps to a latent and back, one encoder, and a texture encoder."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from diffusers import AutoencoderKL
from torch import Tensor, nn

from matsmith.contract.errors import InputError
from matsmith.contract.models import Part
from matsmith.maps.channels import CHANNELS, COLOUR
from matsmith.training import norms
from matsmith.training.data.tiles import draw_crops, draw_patches, draw_tiles, to_network
from matsmith.training.loop import fit, restore
from matsmith.training.losses import terms as losses
from matsmith.training.losses.reconstruction import Reconstruction
from matsmith.training.periodic import make_periodic
from matsmith.training.run import Run

MAP_CHANNELS = (3, 2, 1, 1, 1)
# Starts the posterior narrow, so that early steps are not spent under noise.
FIRST_LOG_VARIANCE = -6
STANDARDISING_TILES = 256


class MapEncoders(nn.Module):
    """One encoder for each map. Each has its own share of the latent's channels."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        total = run.config.networks[Part.VAE]["latent_channels"]
        if total < len(MAP_CHANNELS):
            raise InputError("An encoder for each map needs five latent channels or more.")
        shares = [max(total * channels // CHANNELS, 1) for channels in MAP_CHANNELS]
        shares[0] += total - sum(shares)
        self.parts = nn.ModuleList(
            _encoder_of(_new_vae(run, in_channels=channels, latent_channels=share))
            for channels, share in zip(MAP_CHANNELS, shares, strict=True)
        )

    def forward(self, maps: Tensor) -> Tensor:
        """Every mean, and then every log variance."""
        inputs = maps.split(MAP_CHANNELS, dim=1)
        moments = [part(x).chunk(2, dim=1) for part, x in zip(self.parts, inputs, strict=True)]
        return torch.cat([pair[n] for n in (0, 1) for pair in moments], dim=1)


def train_autoencoder(run: Run) -> None:
    settings, weights = run.config.autoencoder, run.config.weights
    vae, networks = build(run)
    encoder, critic = networks["encoder"], networks["critic"]
    draw, reconstruction = _patches(run, mixed=True), Reconstruction(run)

    def loss(batch: int, share_done: float) -> dict[str, Tensor]:
        maps = draw(batch)
        mean, log_variance = encoder(maps).float().chunk(2, dim=1)
        log_variance = log_variance.clamp(-26, 4)
        output = decode(vae, mean + torch.randn_like(mean) * (log_variance / 2).exp())
        terms = reconstruction(output, maps) | {"kl": weights.kl * losses.kl(mean, log_variance)}
        if weights.adversarial and share_done >= settings.adversarial_after:
            with losses.frozen(critic):
                terms["adversarial"] = weights.adversarial * losses.fooling(critic(output))
            terms["critic"] = losses.hinge(critic(maps), critic(output.detach()))
        return terms

    fit(run, "autoencoder", networks, loss)
    if settings.encoders == "one":
        _publish(run, vae)


def train_encoder(run: Run) -> None:
    """One encoder for all the maps, into the latent of the five."""
    vae, networks = build(run)
    restore(run, "autoencoder", networks)
    networks.requires_grad_(False)
    _distil(run, "encoder", _encoder_of(vae), networks["encoder"], vae, lambda maps: maps)
    _publish(run, vae)


def train_texture_encoder(run: Run) -> None:
    """An encoder that sees only colour, flat or lit, and guesses the rest of the latent."""

    def picture(maps: Tensor) -> Tensor:
        light = torch.rand(len(maps), 3) * torch.tensor([1.2, 1.2, 0]) - torch.tensor(
            [0.6, 0.6, -1]
        )
        lit = losses.render(maps, nn.functional.normalize(light).to(maps.device))
        flat = torch.rand(len(maps), 1, 1, 1).to(maps.device) < 0.5
        return torch.where(flat, maps[:, COLOUR], lit.clamp(0, 1) ** (1 / 2.2) * 2 - 1)

    vae = _trainable(run, run.published(AutoencoderKL, Part.VAE))
    _distil(run, "texture", texture_encoder(run), _encoder_of(vae), vae, picture)


def texture_encoder(run: Run) -> nn.Module:
    """As it starts: the published encoder, blind to all but the colour."""
    vae = _trainable(run, run.published(AutoencoderKL, Part.VAE))
    first = vae.encoder.conv_in
    first.weight = nn.Parameter(first.weight[:, COLOUR].clone())
    return _encoder_of(vae).requires_grad_(True)


def build(run: Run) -> tuple[AutoencoderKL, nn.ModuleDict]:
    """The autoencoder, and the networks that its first stage trains."""
    inherited = run.inherited(AutoencoderKL, Part.VAE)
    vae = _trainable(run, inherited) if inherited else _new_vae(run)
    single = run.config.autoencoder.encoders == "one"
    networks = {
        "encoder": _encoder_of(vae) if single else MapEncoders(run),
        "decoder": nn.Sequential(vae.post_quant_conv, vae.decoder),
        "critic": _patch_critic(run.config.autoencoder.critic_width),
    }
    return vae, nn.ModuleDict(networks)


def decode(vae: AutoencoderKL, latents: Tensor) -> Tensor:
    return vae.decoder(vae.post_quant_conv(latents))[:, :CHANNELS].float()


def _distil(
    run: Run,
    name: str,
    student: nn.Module,
    teacher: nn.Module,
    vae: AutoencoderKL,
    view: Callable[[Tensor], Tensor],
) -> None:
    """The student is to give the teacher's latent, and the maps through the frozen decoder."""
    for network in (teacher, vae):
        network.to(run.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    draw, reconstruction = _patches(run, mixed=name == "encoder"), Reconstruction(run)

    def loss(batch: int, _: float) -> dict[str, Tensor]:
        maps = draw(batch)
        mean, wanted = (m.float().chunk(2, dim=1)[0] for m in (student(view(maps)), teacher(maps)))
        latent = nn.functional.mse_loss(mean, wanted) / wanted.var()
        return reconstruction(decode(vae, mean), maps) | {"latent": latent}

    fit(run, name, student, loss)


def _patches(run: Run, *, mixed: bool) -> Callable[[int], Tensor]:
    draw = partial(draw_patches, draw_tiles(run), draw_crops(run), mixed=mixed)
    return lambda count: draw(count, run.config.autoencoder.crop).to(run.device)


def _new_vae(run: Run, **changes: int) -> AutoencoderKL:
    settings: dict[str, Any] = {"in_channels": CHANNELS} | run.config.networks[Part.VAE] | changes
    levels = len(settings["block_out_channels"])
    vae = AutoencoderKL(
        out_channels=CHANNELS,
        down_block_types=("DownEncoderBlock2D",) * levels,
        up_block_types=("UpDecoderBlock2D",) * levels,
        sample_size=run.config.size,
        **settings,
    )
    make_periodic(vae)
    if run.config.autoencoder.soft_norms:
        norms.start_soft(vae)
    nn.init.constant_(vae.quant_conv.bias[settings["latent_channels"] :], FIRST_LOG_VARIANCE)
    return vae


def _trainable(run: Run, vae: AutoencoderKL) -> AutoencoderKL:
    if vae.config.in_channels != CHANNELS:
        raise InputError(
            f"The base's autoencoder has {vae.config.in_channels} channels, and only one with "
            f"{CHANNELS} can be trained further. Give its stages no steps."
        )
    make_periodic(vae)
    if run.config.autoencoder.soft_norms:
        norms.set_epsilon(vae, norms.SOFT_EPSILON)
    return vae


def _encoder_of(vae: AutoencoderKL) -> nn.Module:
    return nn.Sequential(vae.encoder, vae.quant_conv)


def _patch_critic(width: int) -> nn.Module:
    """Scores each patch of 38 pixels."""
    layers: list[nn.Module] = []
    for inputs, outputs in ((CHANNELS, width), (width, 2 * width), (2 * width, 4 * width)):
        layers += [nn.Conv2d(inputs, outputs, 4, 2, 1), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, nn.Conv2d(4 * width, 1, 3, padding=1))


@torch.no_grad()
def _publish(run: Run, vae: AutoencoderKL) -> None:
    sample = draw_tiles(run).pixels[:, -1]
    sample = sample[:: -(-len(sample) // STANDARDISING_TILES)]
    with run.autocast():
        means = [
            vae.encode(to_network(part).to(run.device)).latent_dist.mean for part in sample.split(2)
        ]
    norms.standardise_latents(vae, torch.cat(means).float())
    if run.config.autoencoder.soft_norms:
        norms.set_epsilon(vae, norms.DIFFUSERS_EPSILON)
    run.publish(vae, Part.VAE)
