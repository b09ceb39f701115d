"""Between latents and maps, for a tile of up to the native size or one patch of a larger one."""

from collections.abc import Sequence

import torch
from diffusers import AutoencoderKL
from torch import Tensor, nn

from matsmith.contract.errors import ModelError
from matsmith.contract.models import Part
from matsmith.engine.layers import mode
from matsmith.engine.layers.tuning import tune
from matsmith.engine.models.checkpoint import Checkpoint
from matsmith.maps.channels import CHANNELS

MARGIN_SHARE = 8  # The published margin is an eighth of each side.
BLEND_SHARE = 4  # The outer part of a margin has seen the zero padding, so only a quarter is used.
AGREEMENT_DB = 40.0
COPIES = 9  # Its peak memory, in copies of the features at full size.


class AutoencoderOverflowError(FloatingPointError):
    """It was given numbers, so the UNet is not at fault."""


class Autoencoder:
    @torch.inference_mode(False)
    def __init__(self, checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype) -> None:
        self.vae = vae = checkpoint.load(AutoencoderKL, Part.VAE).to(device)
        if vae.config.out_channels < CHANNELS:
            raise ModelError(
                f"{checkpoint.name} is not a material model: its vae has "
                f"{vae.config.out_channels} channels, and the maps need {CHANNELS}."
            )
        self.dtype, self.config = dtype, vae.config
        self.periodic = checkpoint.defaults.decode == "circular"
        self.factor: int = 2 ** (len(vae.config.block_out_channels) - 1)
        # The last norm and convolution stay in fp32: bf16's 8 bits would terrace the height.
        for part in (
            vae.encoder,
            vae.decoder.conv_in,
            vae.decoder.mid_block,
            vae.decoder.up_blocks,
        ):
            part.to(dtype)
        tune(vae)

    def working_bytes(self, cells: int) -> int:
        """What encoding or decoding that many latent cells takes on a GPU."""
        features = cells * self.factor**2 * self.config.block_out_channels[0]
        return COPIES * features * self.dtype.itemsize

    def decode_tile(self, latents: Tensor, *, circular: bool) -> Tensor:
        """A decode that wraps exactly, by circular padding or through a wrapped margin."""
        if circular:
            with mode.running(wrap=True):
                return self.decode(latents)
        down, across = (max(side // MARGIN_SHARE, 1) for side in latents.shape[2:])
        padded = nn.functional.pad(latents, (across, across, down, down), mode="circular")
        with mode.running(wrap=False):
            channels = fold_margin(self.decode(padded), 2, down * self.factor)
        return fold_margin(channels, 3, across * self.factor)

    def encode_tile(self, channels: Tensor, spare: Sequence[float]) -> Tensor:
        """Latents that wrap, through a margin unless the checkpoint was trained circularly."""
        if self.periodic:
            with mode.running(wrap=True):
                return self.encode(channels, spare)
        down, across = (max(side // self.factor // MARGIN_SHARE, 1) for side in channels.shape[2:])
        margins = [cells * self.factor for cells in (across, across, down, down)]
        with mode.running(wrap=False):
            latents = self.encode(nn.functional.pad(channels, margins, mode="circular"), spare)
        return fold_margin(fold_margin(latents, 2, down), 3, across)

    def decodes_agree(self, latents: Tensor) -> bool:
        """An autoencoder that leans on its zero border blows out under circular padding."""
        circular, margin = (
            self.decode_tile(latents, circular=way)[:, :CHANNELS].clamp(0, 1)
            for way in (True, False)
        )
        return bool(-10 * (circular - margin).square().mean().log10() >= AGREEMENT_DB)

    def decode(self, latents: Tensor) -> Tensor:
        """Scaled latents to all of the checkpoint's channels, about 0..1 and not yet clamped."""
        network, x = self.vae.decoder, latents / self.config.scaling_factor
        if self.vae.post_quant_conv:
            x = self.vae.post_quant_conv(x)
        x = network.conv_in(x.to(self.dtype))
        for block in (network.mid_block, *network.up_blocks):
            x = block(x)
        return _finite(network.conv_out.after_norm(x, network.conv_norm_out) * 0.5 + 0.5, latents)

    def encode(self, channels: Tensor, spare: Sequence[float]) -> Tensor:
        """The 8 channels of the maps, and a constant for each one beyond, to scaled latents."""
        constants = channels.new_tensor(spare)[:, None, None]
        x = torch.cat([channels, constants.expand(len(channels), -1, *channels.shape[2:])], dim=1)
        moments = self.vae.encoder((x * 2 - 1).to(self.dtype)).float()
        if self.vae.quant_conv:
            moments = self.vae.quant_conv(moments)
        latents = moments[:, : self.config.latent_channels] * self.config.scaling_factor
        return _finite(latents, channels)


def _finite(x: Tensor, given: Tensor) -> Tensor:
    if not x.sum().isfinite():
        raise AutoencoderOverflowError if given.sum().isfinite() else FloatingPointError
    return x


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
