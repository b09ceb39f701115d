"""A checkpoint with the published architecture and random weights. It makes no materials."""

import shutil
from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKL, DDIMScheduler, UNet2DConditionModel
from transformers import CLIPTextConfig, CLIPTextModelWithProjection

from matsmith.engine.models.checkpoint import STARTER_FOLDER

FOLDER = Path(".build/full-size")

# Where the published configs differ from their classes' defaults.
UNET: dict[str, Any] = {
    "sample_size": 64,
    "in_channels": 18,
    "out_channels": 18,
    "cross_attention_dim": 768,
    "time_cond_proj_dim": 256,
}
VAE: dict[str, Any] = {
    "sample_size": 512,
    "in_channels": 9,
    "out_channels": 9,
    "latent_channels": 18,
    "layers_per_block": 2,
    "block_out_channels": [128, 256, 512, 512],
    "down_block_types": ["DownEncoderBlock2D"] * 4,
    "up_block_types": ["UpDecoderBlock2D"] * 4,
}
TEXT_ENCODER: dict[str, Any] = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_attention_heads": 12,
    "projection_dim": 768,
    "bos_token_id": 0,
    "eos_token_id": 2,
}
SCHEDULER: dict[str, Any] = {
    "beta_start": 0.00085,
    "beta_end": 0.012,
    "beta_schedule": "scaled_linear",
    "clip_sample": False,
    "set_alpha_to_one": False,
    "steps_offset": 1,
}


def write_checkpoint(folder: Path) -> Path:
    """The 4.3 GB that a text draft needs. A folder that already has them is left alone."""
    if not (folder / "scheduler").exists():
        torch.manual_seed(0)
        UNet2DConditionModel(**UNET).save_pretrained(folder / "unet_lcm")
        AutoencoderKL(**VAE).save_pretrained(folder / "vae")
        encoder = CLIPTextModelWithProjection(CLIPTextConfig(**TEXT_ENCODER))
        encoder.save_pretrained(folder / "text_encoder")
        shutil.copytree(STARTER_FOLDER / "tokenizer", folder / "tokenizer", dirs_exist_ok=True)
        DDIMScheduler(**SCHEDULER).save_pretrained(folder / "scheduler")
    return folder
