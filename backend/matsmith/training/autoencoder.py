"""The autoencoder stage: eight channels of maps to a small latent and back."""

import torch
from diffusers import AutoencoderKL
from torch import Tensor, nn

from matsmith.maps.material import CHANNELS, COLOUR, METALLIC, ROUGHNESS
from matsmith.training.loop import Run, fit
from matsmith.training.periodic import make_periodic
from matsmith.training.tiles import Tiles, draw_tiles, to_network

# Colour, normal X and Y, height, roughness, metallic: what the eye sees most counts most.
CHANNEL_WEIGHTS = (1.2, 1.2, 1.2, 1.3, 1.3, 0.6, 0.6, 0.6)
KL_WEIGHT = 5e-4
# Starts the posterior narrow, so that early steps are not spent under noise.
LOG_VARIANCE_OFFSET = -6
# A norm that divides by the image's own contrast gets gamed: the network paints bright specks to
# set that statistic. An epsilon well above the activations' variance leaves nothing to game.
SOFT_EPSILON, DIFFUSERS_EPSILON = 16.0, 1e-6


def train_autoencoder(run: Run) -> None:
    tiles = draw_tiles(run)
    settings = run.config.networks["vae"]
    levels = len(settings["block_out_channels"])
    vae = AutoencoderKL(
        in_channels=CHANNELS,
        out_channels=CHANNELS,
        down_block_types=("DownEncoderBlock2D",) * levels,
        up_block_types=("UpDecoderBlock2D",) * levels,
        sample_size=run.config.size,
        scaling_factor=1.0,
        **settings,
    )
    make_periodic(vae)
    initialise(vae)

    def reconstruct(crops: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = vae.quant_conv(vae.encoder(crops)).float().chunk(2, dim=1)
        log_variance = log_variance.clamp(-20, 10) + LOG_VARIANCE_OFFSET
        latents = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).mean() / 2
        return vae.decoder(vae.post_quant_conv(latents)).float(), divergence

    def loss(batch: int) -> Tensor:
        crops = draw_crops(tiles, batch, run.config.crop).to(run.device)
        output, divergence = reconstruct(crops)
        return reconstruction_loss(output, crops) + KL_WEIGHT * divergence

    fit(run, "autoencoder", vae, loss)
    restore_epsilon(vae)
    standardise_latents(vae, to_network(tiles.pixels[:, -1]), run.device)
    run.publish(vae, "vae")


@torch.no_grad()
def initialise(vae: AutoencoderKL) -> None:
    """Start as a linear map that keeps its input's variance, with soft norms."""
    for name, layer in vae.named_modules():
        if isinstance(layer, nn.GroupNorm):
            layer.eps = SOFT_EPSILON
            layer.weight.fill_(SOFT_EPSILON**0.5)
        elif isinstance(layer, nn.Conv2d):
            nn.init.orthogonal_(layer.weight, 0 if name.endswith("conv2") else 1)
            if "upsamplers" in name or "post_quant" in name:
                layer.weight.mul_(0.3).add_(nn.init.dirac_(torch.empty_like(layer.weight)))
            if layer.bias is not None:
                layer.bias.zero_()


@torch.no_grad()
def restore_epsilon(vae: AutoencoderKL) -> None:
    """Express the same function with the epsilon that diffusers fixes.

    norm(s x, epsilon) = norm(x, epsilon / s^2), so everything that a norm reads is scaled by s.
    """
    scale = (DIFFUSERS_EPSILON / SOFT_EPSILON) ** 0.5
    for name, layer in vae.named_modules():
        if isinstance(layer, nn.GroupNorm):
            layer.eps = DIFFUSERS_EPSILON
        elif isinstance(layer, nn.Conv2d) and not name.endswith(("conv_out", "quant_conv")):
            if layer.bias is not None:
                layer.bias.mul_(scale)
            if name.endswith(("conv_in", "conv1", "conv2")):
                layer.weight.mul_(scale)


def draw_crops(tiles: Tiles, count: int, side: int) -> Tensor:
    """Random crops. Circular padding makes each one's edge a cut, so it is rolled off the grid."""
    crops = []
    for number, tile in zip(*tiles.choose(count), strict=True):
        top, left = torch.randint(tiles.pixels.shape[2] - side + 1, (2,)).tolist()
        crop = tiles.pixels[number, tile, top : top + side, left : left + side]
        crop = crop.roll(torch.randint(side, (2,)).tolist(), dims=(0, 1))
        # Few sets are green, glossy or metal, and what is rare would get no room in the latent.
        if torch.rand(()) < 0.3:
            crop[..., COLOUR] = crop[..., torch.randperm(3)]
        if torch.rand(()) < 0.2:
            crop[..., ROUGHNESS] = 255 - crop[..., ROUGHNESS]
        if torch.rand(()) < 0.25:
            crop[..., METALLIC] = 255 - crop[..., METALLIC]
        crops.append(crop)
    return to_network(torch.stack(crops))


def reconstruction_loss(output: Tensor, target: Tensor) -> Tensor:
    """Pixel error, plus the error of Fourier magnitudes, which keeps grain that pixels average out.

    Each crop counts against its own contrast, so a faint weave matters as much as a brick.
    """
    weights = torch.tensor(CHANNEL_WEIGHTS, device=target.device)[:, None, None]
    contrast = target[:, :5].std(dim=(2, 3)).mean(dim=1)[:, None, None, None]
    weights = weights * (0.15 / (contrast + 0.05)).sqrt()
    ours, theirs = (torch.fft.rfft2(x, norm="ortho").abs() for x in (output, target))
    error = output - target
    tint = nn.functional.avg_pool2d(error, 16)
    return ((error.abs() * weights).mean() + (tint.abs() * weights).mean() * 0.5) + (
        (ours - theirs).abs() * weights
    ).mean() * 1.5


@torch.no_grad()
def standardise_latents(vae: AutoencoderKL, tiles: Tensor, device: torch.device) -> None:
    """Centre the latents and scale them to unit variation within a tile.

    Texture, and not a tile's mean colour, then sets the signal-to-noise ratio of diffusion. The
    change goes into the two 1 x 1 convolutions around the latent, so reconstructions stay the same.
    """
    latents = torch.cat([vae.encode(part.to(device)).latent_dist.mean for part in tiles.split(4)])
    mean = latents.mean(dim=(0, 2, 3))
    scale = latents.var(dim=(2, 3)).mean().sqrt()
    count = len(mean)
    vae.quant_conv.weight[:count] /= scale
    vae.quant_conv.bias[:count] = (vae.quant_conv.bias[:count] - mean) / scale
    vae.quant_conv.bias[count:] += LOG_VARIANCE_OFFSET - 2 * scale.log()
    vae.post_quant_conv.bias += vae.post_quant_conv.weight[..., 0, 0] @ mean
    vae.post_quant_conv.weight *= scale
