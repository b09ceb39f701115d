"""A tuned UNet on its device."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from diffusers import UNet2DConditionModel
from diffusers.models.attention_processor import Attention
from torch import Tensor

from matsmith.contract.errors import ModelError, is_out_of_memory
from matsmith.contract.models import Part
from matsmith.contract.progress import Progress
from matsmith.engine import memory
from matsmith.engine.layers import mode
from matsmith.engine.layers.graphs import Replayed, cuda_capture
from matsmith.engine.models.autoencoder import MARGIN_SHARE, Autoencoder
from matsmith.engine.models.checkpoint import Checkpoint
from matsmith.engine.models.description import KEY_FILES
from matsmith.engine.models.loading import place, read_weights
from matsmith.engine.reporting import report
from matsmith.engine.sampling import Predict, embed_guidance, guide

COPIES = 40  # Its peak memory, in copies of its first features.

Local = tuple[Tensor, Tensor]
"""A second condition, and the 1 x 1 x H x W share of each latent cell that it has."""


class Denoiser:
    """It takes and returns fp32."""

    @torch.inference_mode(False)
    def __init__(
        self,
        checkpoint: Checkpoint,
        part: Part,
        device: torch.device,
        dtype: torch.dtype,
        beside: Autoencoder,
    ) -> None:
        """It leaves the autoencoder room for one tile with its margin."""
        self.device, self.dtype = device, dtype
        file = checkpoint.folder(part) / KEY_FILES[part]
        report(Progress(f"Loading {part}"))
        with checkpoint.reading(part):
            self.unet: Any = read_weights(
                UNet2DConditionModel, checkpoint.config(part), file, dtype
            )
        self.config: Any = self.unet.config
        self._guides_mean = checkpoint.defaults.guides_mean
        native = checkpoint.native_side(part) // beside.factor
        reserved = beside.working_bytes((native + 2 * (native // MARGIN_SHARE)) ** 2)
        whole = place(self.unet, device, reserved)
        self._max_batch, self.replayed = memory.MAX_BATCH, None
        # Graphs keep their working memory, though torch counts it as spare.
        kept = memory.MAX_BATCH * self.working_bytes(native**2)
        can_capture = whole and device.type == "cuda" and not torch.version.hip
        if can_capture and memory.fits(device, kept + memory.MAX_BATCH * reserved):
            self.replayed = Replayed(self._forward, cuda_capture())

    def working_bytes(self, cells: int) -> int:
        return COPIES * cells * self.config.block_out_channels[0] * self.dtype.itemsize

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
        tokens = batched(condition.to(self.device, self.dtype))
        other, share = (
            (each.to(self.device, self.dtype) for each in local) if local else (None,) * 2
        )

        def predict_some(latents: Tensor, timestep: Tensor, some: slice) -> Tensor:
            region = None
            if other is not None and share is not None:
                region = self._region(tokens[some], batched(other)[some], share)
            embedding = None if guidance is None else guidance[some]
            with mode.within(region):
                return self._run(latents[some], timestep, tokens[some], embedding)

        def predict(latents: Tensor, timestep: Tensor) -> Tensor:
            return self._in_batches(partial(predict_some, latents, timestep), latents)

        return predict

    def _in_batches(self, predict: Callable[[slice], Tensor], latents: Tensor) -> Tensor:
        """As many at once as fit, and half as many from then on if memory runs out after all."""
        batch = min(self._max_batch, len(latents))
        if not latents.is_cpu:
            each = self.working_bytes(latents.shape[2:].numel())
            batch = min(batch, memory.batch_for(self.device, each))
        try:
            return torch.cat([predict(slice(n, n + batch)) for n in range(0, len(latents), batch)])
        except (MemoryError, RuntimeError) as error:
            if batch == 1 or not is_out_of_memory(error):
                raise
        self._max_batch = batch // 2
        return self._in_batches(predict, latents)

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
