"""Moves an autoencoder between the form that trains well and the form that is stored."""

import torch
from diffusers import AutoencoderKL
from torch import Tensor, nn

# A norm that divides by the image's own contrast gets gamed: the network paints bright specks to
# set that statistic. An epsilon well above the activations' variance leaves nothing to game.
SOFT_EPSILON, DIFFUSERS_EPSILON = 16.0, 1e-6


@torch.no_grad()
def start_soft(network: nn.Module) -> None:
    """Start as a linear map that keeps its input's variance, with soft norms."""
    for name, layer in network.named_modules():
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
def set_epsilon(vae: AutoencoderKL, epsilon: float) -> None:
    """Express the same function with another epsilon. The network must have no attention.

    norm(s x, epsilon) = norm(x, epsilon / s^2), so everything that a norm reads is scaled by s.
    """
    scale = (epsilon / vae.decoder.conv_norm_out.eps) ** 0.5
    for name, layer in vae.named_modules():
        if isinstance(layer, nn.GroupNorm):
            layer.eps = epsilon
        elif isinstance(layer, nn.Conv2d) and not name.endswith(("conv_out", "quant_conv")):
            if layer.bias is not None:
                layer.bias.mul_(scale)
            if name.endswith(("conv_in", "conv1", "conv2")):
                layer.weight.mul_(scale)


@torch.no_grad()
def standardise_latents(vae: AutoencoderKL, latents: Tensor) -> None:
    """Centre latents like these, and scale them to unit variation within a tile.

    Texture, and not a tile's mean colour, then sets the signal-to-noise ratio of diffusion. The
    change goes into the two 1 x 1 convolutions around the latent, so reconstructions stay the same.
    """
    mean = latents.mean(dim=(0, 2, 3))
    scale = latents.var(dim=(2, 3)).mean().sqrt()
    count = len(mean)
    vae.quant_conv.weight[:count] /= scale
    vae.quant_conv.bias[:count] = (vae.quant_conv.bias[:count] - mean) / scale
    vae.quant_conv.bias[count:] -= 2 * scale.log()
    vae.post_quant_conv.bias += vae.post_quant_conv.weight[..., 0, 0] @ mean
    vae.post_quant_conv.weight *= scale
    vae.register_to_config(scaling_factor=1.0)
