"""The same networks under OpenVINO, which a user with no GPU might pick.

It is spared the wrapping and the margin, so it does less work than either of the others. Install it
with `pip install --no-deps openvino`, which leaves out its telemetry.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from diffusers import UNet2DConditionModel
from torch import Tensor, nn

from benchmarks.baseline import Baseline
from matsmith.contract.models import Part
from matsmith.contract.recipe import Recipe
from matsmith.engine.sampling import embed_guidance

HINTS = {"fp32": "f32", "bf16": "bf16", "fp16": "f16"}


class Traced(nn.Module):
    def __init__(self, network: nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.network, self.call = network, call

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.call(self.network, *inputs).sample


class OpenVino:
    def __init__(self, baseline: Baseline, precision: str) -> None:
        """It borrows the baseline's text encoder and scheduler."""
        self.baseline, self.precision = baseline, precision
        config = baseline.unet.config
        self.shape = (1, config.in_channels, config.sample_size, config.sample_size)
        others = [(1,), (1, 1, config.cross_attention_dim), (1, config.time_cond_proj_dim)]
        self.unet = self._compiled(
            UNet2DConditionModel,
            Part.LCM_UNET,
            lambda unet, x, time, tokens, guidance: unet(x, time, tokens, timestep_cond=guidance),
            others,
        )
        self.decoder = self._compiled(
            type(baseline.vae), Part.VAE, lambda vae, x: vae.decode(x), []
        )

    def generate(self, recipe: Recipe) -> Tensor:
        assert recipe.steps and recipe.guidance
        baseline, generator = self.baseline, torch.Generator().manual_seed(recipe.seed)
        with torch.no_grad():
            tokens = baseline.embed(recipe.prompt).float()
        width = baseline.unet.config.time_cond_proj_dim
        guidance = embed_guidance(torch.tensor([recipe.guidance]), width)
        latents = torch.randn(self.shape, generator=generator)
        baseline.scheduler.set_timesteps(recipe.steps)
        for timestep in baseline.scheduler.timesteps:
            noise = self.unet(latents, timestep[None].float(), tokens, guidance)
            latents = baseline.scheduler.step(noise, timestep, latents, generator).prev_sample
        maps = self.decoder(latents / baseline.vae.config.scaling_factor)
        return (maps[0, :8] * 0.5 + 0.5).clamp(0, 1)

    def _compiled(
        self, kind: Any, part: Part, call: Callable[..., Any], others: list[Any]
    ) -> Callable[..., Tensor]:
        """For fixed shapes. The conversion is kept beside the weights."""
        import openvino

        file: Path = self.baseline.folder / "openvino" / f"{part}.xml"
        if not file.exists():
            network = Traced(kind.from_pretrained(self.baseline.folder / part), call)
            example = tuple(torch.randn(shape) for shape in (self.shape, *others))
            model = openvino.convert_model(torch.export.export(network, example))
            model.reshape(dict(enumerate(map(list, (self.shape, *others)))))
            openvino.save_model(model, file, compress_to_fp16=False)
        options = {"INFERENCE_PRECISION_HINT": HINTS[self.precision], "PERFORMANCE_HINT": "LATENCY"}
        run = openvino.Core().compile_model(file, "CPU", options)
        return lambda *inputs: torch.from_numpy(run([each.numpy() for each in inputs])[0])
