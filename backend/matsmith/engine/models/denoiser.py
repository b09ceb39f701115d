"""A tuned UNet on its device."""

from typing import Any

import torch
from diffusers import UNet2DConditionModel
from torch import Tensor

from matsmith.contract.models import Part
from matsmith.contract.progress import Progress
from matsmith.engine.layers import mode
from matsmith.engine.layers.graphs import Replayed, cuda_capture
from matsmith.engine.models.checkpoint import Checkpoint
from matsmith.engine.models.description import KEY_FILES
from matsmith.engine.models.loading import place, read_weights
from matsmith.engine.reporting import report
from matsmith.engine.sampling import Predict, embed_guidance, guide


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

    def distilled(self, condition: Tensor, guidance: float, batch: int) -> Predict:
        """One pass a step. The guidance is an input, where the UNet has one for it."""
        tokens = condition.to(self.device, self.dtype).expand(batch, -1, -1)
        embedding = None
        if width := self.config.time_cond_proj_dim:
            embedding = embed_guidance(torch.full((batch,), guidance), width)
            embedding = embedding.to(self.device, self.dtype)
        return lambda latents, timestep: self._run(latents, timestep, tokens, embedding)

    def guided(self, condition: Tensor, negative: Tensor, guidance: float, batch: int) -> Predict:
        """Classifier-free guidance. Repeating the negative's one token changes no attention."""
        pair = torch.cat([negative.expand_as(condition), condition])
        tokens = pair.to(self.device, self.dtype).repeat_interleave(batch, dim=0)

        def predict(latents: Tensor, timestep: Tensor) -> Tensor:
            away, towards = self._run(latents.repeat(2, 1, 1, 1), timestep, tokens, None).chunk(2)
            return guide(towards, away, guidance, mean=self._guides_mean)

        return predict

    def _run(
        self, latents: Tensor, time: Tensor, tokens: Tensor, guidance: Tensor | None
    ) -> Tensor:
        inputs = (latents, time, tokens, *([] if guidance is None else [guidance]))
        if self.replayed is None or mode.current().windows.count != (1, 1):
            return self._forward(*inputs)
        with torch.cuda.device(self.device):
            return self.replayed(mode.current().wrap, *inputs)

    def _forward(
        self, latents: Tensor, time: Tensor, tokens: Tensor, guidance: Tensor | None = None
    ) -> Tensor:
        result = self.unet(latents.to(self.dtype), time, tokens, timestep_cond=guidance).sample
        return result.float()
