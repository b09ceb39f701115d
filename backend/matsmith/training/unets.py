"""New UNets, and the part of one that serves as a feature extractor."""

from collections.abc import Iterator
from typing import Any

from diffusers import UNet2DConditionModel
from torch import Tensor, nn


def new_unet(settings: dict[str, Any], channels: int, side: int) -> UNet2DConditionModel:
    levels = len(settings["block_out_channels"])
    plain = {
        "down_block_types": ("DownBlock2D",) * levels,
        "up_block_types": ("UpBlock2D",) * levels,
    }
    # TOML has no null.
    given = {key: None if value == "none" else value for key, value in settings.items()}
    unet = UNet2DConditionModel(side, channels, channels, **plain | given)
    for name, weight in unet.named_parameters():
        if name.endswith(("conv2.weight", "proj_out.weight", "conv_out.weight")):
            nn.init.zeros_(weight)  # Every block starts as the identity.
    return unet


def encoder_features(unet: Any, x: Tensor, timesteps: Tensor, tokens: Tensor) -> Iterator[Tensor]:
    """The first features of each level on the way down, and then the last of all."""
    embedding = unet.time_embedding(unet.get_time_embed(x, timesteps))
    if unet.config.addition_embed_type:
        embedding = embedding + unet.add_embedding(tokens)
    x = unet.conv_in(x)
    for block in unet.down_blocks:
        attends = getattr(block, "has_cross_attention", False)
        x, skips = block(x, embedding, *([tokens] if attends else []))
        yield skips[0]
    yield x
