"""The published method on plain diffusers, with nothing added to slow it or to speed it up.

The tests hold it to the published pipeline's own outputs and to its count of operations.
"""

import random
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from diffusers import AutoencoderKL, DDIMScheduler, LCMScheduler, UNet2DConditionModel
from PIL import Image
from torch import Tensor, nn

from matsmith.contract.recipe import Recipe
from matsmith.engine.sampling import embed_guidance

ROLL_PADDING = 4


class RolledConv(nn.Module):
    """Feature rolling: roll, wrap-pad by 4, convolve, crop, unroll."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.conv, self.rolling = conv, False

    def forward(self, x: Tensor) -> Tensor:
        if not self.rolling:
            return self.conv.forward(x)
        stride = self.conv.stride[0]
        down, across = (random.randrange(side // stride) for side in x.shape[2:])
        x = x.roll((down * stride, across * stride), (2, 3))
        x = self.conv(nn.functional.pad(x, (ROLL_PADDING,) * 4, mode="circular"))
        crop = ROLL_PADDING // stride
        return x[:, :, crop:-crop, crop:-crop].roll((-down, -across), (2, 3))


def _patched(x: Tensor, side: int, margin_share: int, work: Callable[[Tensor], Tensor]) -> Tensor:
    """The paper runs eight patches at a time. On a CPU, one at a time is the faster."""
    margin, count = side // margin_share if margin_share else 0, x.shape[2] // side
    padded, window = nn.functional.pad(x, (margin,) * 4, mode="circular"), side + 2 * margin
    patches = (
        padded[0].unfold(1, window, side).unfold(2, window, side).flatten(1, 2).transpose(0, 1)
    )
    done = torch.cat([work(part.contiguous()) for part in patches.split(1 if x.is_cpu else 8)])
    rim = margin * done.shape[2] // window
    done = done[..., rim : done.shape[2] - rim, rim : done.shape[3] - rim]
    return done.unflatten(0, (count, count)).permute(2, 0, 3, 1, 4).flatten(3).flatten(1, 2)[None]


class Baseline:
    def __init__(self, folder: Path, part: str, device: torch.device, dtype: torch.dtype) -> None:
        self.folder, self.device, self.dtype = folder, device, dtype
        self.unet = self._load(UNet2DConditionModel, part)
        self.vae = self._load(AutoencoderKL, "vae")
        self.text_encoder = self._load(transformers.CLIPTextModelWithProjection, "text_encoder")
        self.tokenizer = transformers.CLIPTokenizer.from_pretrained(folder / "tokenizer")
        self.few_step = part == "unet_lcm"
        kind = LCMScheduler if self.few_step else DDIMScheduler
        self.scheduler = kind.from_config(DDIMScheduler.load_config(folder / "scheduler"))
        self.convs = []
        for parent in list(self.unet.modules()):
            for name, child in parent.named_children():
                if isinstance(child, nn.Conv2d):
                    self.convs.append(RolledConv(child))
                    setattr(parent, name, self.convs[-1])

    @torch.no_grad()
    def generate(
        self, recipe: Recipe, photo: Image.Image | None = None, count: int = 1
    ) -> tuple[Tensor, Tensor]:
        """The final latents and the 8 channels of maps, for a recipe with nothing left open."""
        tokens = self.embed(photo or recipe.prompt)
        if not self.few_step:
            tokens = torch.cat(
                [self.embed(recipe.negative or Image.new("RGB", (512, 512))), tokens]
            )
        return self.sample(recipe, tokens.repeat_interleave(count, dim=0))

    @torch.no_grad()
    def sample(self, recipe: Recipe, tokens: Tensor) -> tuple[Tensor, Tensor]:
        assert recipe.size and recipe.steps and recipe.guidance
        guidance = None
        if self.few_step:
            width = self.unet.config.time_cond_proj_dim
            guidance = embed_guidance(torch.tensor([recipe.guidance]), width).to(tokens)
        factor = 2 ** (len(self.vae.config.block_out_channels) - 1)
        columns, rows = (side // factor for side in recipe.size)
        generator = torch.Generator().manual_seed(recipe.seed)
        shape = (len(tokens) if self.few_step else 1, self.unet.config.in_channels, rows, columns)
        latents = torch.randn(shape, generator=generator).to(tokens)
        self.scheduler.set_timesteps(recipe.steps)
        for step, timestep in enumerate(self.scheduler.timesteps):
            for conv in self.convs:
                conv.rolling = step >= recipe.steps // 4
            batch = torch.cat([latents] * (len(tokens) // len(latents)))
            noise = self.unet(
                batch, timestep.to(batch.device), tokens, timestep_cond=guidance
            ).sample
            if not self.few_step:
                noise = noise[:1] + recipe.guidance * (noise[1:] - noise[:1])
            latents = self.scheduler.step(noise, timestep, latents, generator=generator).prev_sample
        down, across = rows // 8, columns // 8
        padded = nn.functional.pad(latents, (across, across, down, down), mode="circular")
        maps = self.vae.decode(padded / self.vae.config.scaling_factor).sample
        maps = maps[0, :8, down * factor : -down * factor, across * factor : -across * factor]
        return latents, (maps * 0.5 + 0.5).clamp(0, 1).float()

    @torch.no_grad()
    def refine(self, recipe: Recipe, draft: Tensor, side: int) -> Tensor:
        """The paper's second stage on C x H x W maps: enlarge, encode, 2 steps at strength 0.5.

        Its patches do not overlap. They shift at each step, and the autoencoder's have the
        published margin.
        """
        assert recipe.guidance
        tokens, native = self.embed(recipe.prompt), self.unet.config.sample_size
        width, scale = self.unet.config.time_cond_proj_dim, self.vae.config.scaling_factor
        guidance = embed_guidance(torch.tensor([recipe.guidance]), width).to(tokens)
        factor = 2 ** (len(self.vae.config.block_out_channels) - 1)
        maps = nn.functional.interpolate(draft[None].to(self.device), side, mode="bicubic") * 2 - 1
        spare = self.vae.config.in_channels - len(draft)
        maps = nn.functional.pad(maps, (0, 0, 0, 0, 0, spare)).to(self.dtype)
        latents = scale * _patched(
            maps, native * factor, 8, lambda x: self.vae.encode(x).latent_dist.mean
        )
        self.scheduler.set_timesteps(2, strength=0.5)
        first = self.scheduler.timesteps[:1]
        latents = self.scheduler.add_noise(latents, torch.randn_like(latents), first)
        for conv in self.convs:
            conv.rolling = True
        for timestep in self.scheduler.timesteps:

            def predict(x: Tensor, timestep: Tensor = timestep) -> Tensor:
                each = tokens.expand(len(x), -1, -1)
                return self.unet(x, timestep.to(x.device), each, timestep_cond=guidance).sample

            shift = random.randrange(native)
            noise = _patched(latents.roll((shift, shift), (2, 3)), native, 0, predict)
            noise = noise.roll((-shift, -shift), (2, 3))
            latents = self.scheduler.step(noise, timestep, latents).prev_sample
        maps = _patched(latents / scale, native, 8, lambda x: self.vae.decode(x).sample)
        return (maps[0, :8] * 0.5 + 0.5).clamp(0, 1).float()

    def compile(self) -> None:
        """Every block but the rolled convolutions, whose random shifts would recompile."""
        self.vae.decoder.compile()
        for module in self.unet.modules():
            if type(module).__name__ == "BasicTransformerBlock":
                module.compile()

    def embed(self, prompt: str | Image.Image) -> Tensor:
        if isinstance(prompt, str):
            ids = self.tokenizer(prompt, return_tensors="pt").input_ids.to(self.device)
            embedding = self.text_encoder(ids).text_embeds
        else:
            processor = transformers.CLIPImageProcessorPil.from_pretrained(
                self.folder / "processor"
            )
            pixels = processor(images=prompt, return_tensors="pt").pixel_values
            embedding = self._vision_encoder(pixels.to(self.device, self.dtype)).image_embeds
        return embedding[:, None]

    @cached_property
    def _vision_encoder(self) -> Any:
        return self._load(transformers.CLIPVisionModelWithProjection, "vision_encoder")

    def _load(self, kind: Any, part: str) -> Any:
        return kind.from_pretrained(self.folder / part, dtype=self.dtype).to(self.device)
