"""From latents to maps that wrap exactly."""

import torch
from diffusers import AutoencoderKL
from torch import Tensor

from matsmith.contract.errors import ModelError
from matsmith.engine.checkpoint import Checkpoint
from matsmith.engine.layers import Controls
from matsmith.engine.tuning import tune
from matsmith.maps.material import CHANNELS

MARGIN_SHARE = 8  # The published margin is an eighth of each side.
BLEND_SHARE = 4  # The outer part of a margin has seen the zero padding, so only a quarter is used.


class Decoder:
    def __init__(self, checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype) -> None:
        vae = checkpoint.load(AutoencoderKL, "vae")
        if vae.config.out_channels < CHANNELS:
            raise ModelError(
                f"{checkpoint.name} is not a material model: its vae has "
                f"{vae.config.out_channels} channels, and the maps need {CHANNELS}."
            )
        self.dtype, self.controls, self.config = dtype, Controls(), vae.config
        self.factor = 2 ** (len(vae.config.block_out_channels) - 1)
        self.unpack = (vae.post_quant_conv or torch.nn.Identity()).to(device)
        self.network = vae.decoder.to(device)
        # The last norm and convolution stay in fp32: bf16's 8 bits would terrace the height.
        for part in (self.network.conv_in, self.network.mid_block, self.network.up_blocks):
            part.to(dtype)
        tune(self.network, self.controls)

    def decode(self, latents: Tensor, *, circular: bool) -> Tensor:
        """Scaled latents to B x 8 x H x W, about 0..1 and not yet clamped."""
        self.controls.wrap = circular
        if circular:
            return self._run(latents)
        down, across = (max(side // MARGIN_SHARE, 1) for side in latents.shape[2:])
        padded = torch.nn.functional.pad(latents, (across, across, down, down), mode="circular")
        channels = fold_margin(self._run(padded), 2, down * self.factor)
        return fold_margin(channels, 3, across * self.factor)

    def _run(self, latents: Tensor) -> Tensor:
        network = self.network
        x = network.conv_in(self.unpack(latents / self.config.scaling_factor).to(self.dtype))
        for block in (network.mid_block, *network.up_blocks):
            x = block(x)
        channels = network.conv_out.after_silu(network.conv_norm_out(x.float()))
        return channels[:, :CHANNELS] * 0.5 + 0.5


def fold_margin(x: Tensor, axis: int, margin: int) -> Tensor:
    """Crop a wrapped margin off both ends, cross-fading the two decodes of the seam."""
    side, reach = x.shape[axis] - 2 * margin, max(margin // BLEND_SHARE, 1)
    ramp = (torch.arange(2 * reach, device=x.device) + 0.5) / (2 * reach)
    ramp = ramp.view(-1, *[1] * (x.ndim - 1 - axis))
    entering, leaving = (
        x.narrow(axis, edge - reach, 2 * reach) for edge in (margin, margin + side)
    )
    before, after = torch.lerp(leaving, entering, ramp).chunk(2, dim=axis)
    return torch.cat([after, x.narrow(axis, margin + reach, side - 2 * reach), before], dim=axis)
