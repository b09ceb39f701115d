"""A tuned UNet on its device."""

from collections.abc import Callable
from typing import Any

import torch
from diffusers import UNet2DConditionModel
from diffusers.models.attention_processor import Attention
from torch import Tensor

from matsmith.contract.errors import ModelError
from matsmith.contract.models import Part
from matsmith.contract.progress import Progress
from matsmith.engine.layers import mode
from matsmith.engine.layers.graphs import Replayed, cuda_capture
from matsmith.engine.models.checkpoint import Checkpoint
from matsmith.engine.models.description import KEY_FILES
from matsmith.engine.models.loading import place, read_weights
from matsmith.engine.reporting import report
from matsmith.engine.sampling import Predict, embed_guidance, guide

Local = tuple[Tensor, Tensor]
"""A second condition, and the 1 x 1 x H x W share of each latent cell that it has."""


class Denoiser:
    """It takes and returns fp32."""

    @torch.inference_mode(False)
    def __init__(
        self, checkpoint: Checkpoint, part: Part, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.device, self.dtype = device, dtype
        file = checkpoint.folder(part) / KEY_FILES[part]
        report(Progress(f"Loading {part}"))
        with checkpoint.reading(part):
            self.unet: Any = read_weights(
                UNet2DConditionModel, checkpoint.config(part), file, dtype
            )
        self.config: Any = self.unet.config
        self._guides_mean = checkpoint.defaults.guides_mean
        whole = place(self.unet, device)
        self.replayed = None
        if whole and device.type == "cuda" and not torch.version.hip:
            self.replayed = Replayed(self._forward, cuda_capture())

    def distilled(
        self, condition: Tensor, guidance: float, batch: int, local: Local | None = None
    ) -> Predict:
        """One pass a step. The guidance is an input, where the UNet has one for it."""
        embedding = None
        if width := self.config.time_cond_proj_dim:
            embedding = embed_guidance(torch.full((batch,), guidance), width)
            embedding = embedding.to(self.device, self.dtype)
        return self._conditioned(
            lambda each: each.expand(batch, -1, -1), condition, local, embedding
        )

    def guided(
        self,
        condition: Tensor,
        negative: Tensor,
        guidance: float,
        batch: int,
        local: Local | None = None,
    ) -> Predict:
        """Classifier-free guidance. Repeating the negative's one token changes no attention."""

        def paired(tokens: Tensor) -> Tensor:
            pair = torch.cat([negative.to(tokens).expand_as(tokens), tokens])
            return pair.repeat_interleave(batch, dim=0)

        both = self._conditioned(paired, condition, local, None)

        def predict(latents: Tensor, timestep: Tensor) -> Tensor:
            away, towards = both(latents.repeat(2, 1, 1, 1), timestep).chunk(2)
            return guide(towards, away, guidance, mean=self._guides_mean)

        return predict

    def _conditioned(
        self,
        batched: Callable[[Tensor], Tensor],
        condition: Tensor,
        local: Local | None,
        guidance: Tensor | None,
    ) -> Predict:
        tokens, region = batched(condition.to(self.device, self.dtype)), None
        if local:
            other, share = (each.to(self.device, self.dtype) for each in local)
            region = self._region(tokens, batched(other), share)

        def predict(latents: Tensor, timestep: Tensor) -> Tensor:
            with mode.within(region):
                return self._run(latents, timestep, tokens, guidance)

        return predict

    def _region(self, tokens: Tensor, other: Tensor, share: Tensor) -> mode.Region:
        if any(isinstance(layer, Attention) for layer in self.unet.modules()):
            raise ModelError("This model's attention cannot take a prompt for each region.")
        first, second = (self.unet.get_aug_embed(None, each, None) for each in (tokens, other))
        return mode.Region(share, other, None if first is None else second - first)

    def _run(
        self, latents: Tensor, time: Tensor, tokens: Tensor, guidance: Tensor | None
    ) -> Tensor:
        inputs = (latents, time, tokens, *([] if guidance is None else [guidance]))
        if self.replayed is None or mode.current().windows.count != (1, 1) or mode.current().region:
            return self._forward(*inputs)
        with torch.cuda.device(self.device):
            return self.replayed(mode.current().wrap, *inputs)

    def _forward(
        self, latents: Tensor, time: Tensor, tokens: Tensor, guidance: Tensor | None = None
    ) -> Tensor:
        result = self.unet(latents.to(self.dtype), time, tokens, timestep_cond=guidance).sample
        return result.float()
