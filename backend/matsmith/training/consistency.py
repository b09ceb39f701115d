"""The consistency stage: distils the base UNet and its guidance into the few-step UNet."""

import json
from collections.abc import Iterator
from dataclasses import asdict

import torch
from diffusers import UNet2DConditionModel
from torch import Tensor, nn

from matsmith.engine.checkpoint import HABITS_FILE, Habits
from matsmith.engine.sampling import embed_guidance, guide
from matsmith.training.diffusion import BLOTCH_WEIGHT, CAST_WEIGHT
from matsmith.training.latents import LAST_TIMESTEP, Latents
from matsmith.training.loop import Run, fit
from matsmith.training.periodic import make_periodic
from matsmith.training.space import without_look

GUIDANCE_WIDTH = 64
GUIDANCE_SPAN = 1.0  # Trained from 1 to this far above the default.
# Few steps lose joints and edges, so the student follows a more strongly guided teacher.
GUIDANCE_GAIN = 2.5
SKIP = 80
HUBER = 0.05
SPECTRUM_WEIGHT, FEATURE_WEIGHT = 0.25, 0.6
FEATURE_TIMESTEP = 250


def train_consistency(run: Run) -> None:
    latents = Latents(run)
    teacher = UNet2DConditionModel.from_pretrained(run.out / "unet").requires_grad_(False)
    student = UNet2DConditionModel.from_config(teacher.config, time_cond_proj_dim=GUIDANCE_WIDTH)
    student.register_to_config(_name_or_path="", time_cond_proj_dim=GUIDANCE_WIDTH)
    student.load_state_dict(teacher.state_dict(), strict=False)
    nn.init.zeros_(student.time_embedding.cond_proj.weight)
    make_periodic(teacher)
    make_periodic(student)
    teacher.to(run.device, memory_format=torch.channels_last)

    def loss(batch: int) -> Tensor:
        clean, conditions = latents.draw(batch)
        guidance = 1 + torch.rand(batch) * (run.config.guidance + GUIDANCE_SPAN - 1)
        scales = (1 + GUIDANCE_GAIN * (guidance - 1)).to(run.device).view(-1, 1, 1, 1)
        embedding = embed_guidance(guidance, GUIDANCE_WIDTH).to(run.device)

        def solve(noisy: Tensor, timesteps: Tensor) -> Tensor:
            signal, sigma = latents.levels(timesteps)
            velocity = student(noisy, timesteps, conditions, timestep_cond=embedding).sample
            return signal * noisy - sigma * velocity.float()

        # On the sampler's grid of 20, with extra weight on pure noise, where every draft begins.
        spread = (torch.arange(batch) + torch.rand(batch))[torch.randperm(batch)] / batch
        now = ((spread * 54).long() * 20 + 19).clamp(max=LAST_TIMESTEP).to(run.device)
        then = (now - SKIP).clamp(min=0)
        signal, sigma = latents.levels(now)
        noisy = signal * clean + sigma * torch.randn_like(clean)
        with torch.no_grad():
            pair = torch.cat([conditions, without_look(conditions)])
            towards, away = teacher(noisy.repeat(2, 1, 1, 1), now.repeat(2), pair).sample.chunk(2)
            velocity = guide(towards.float(), away.float(), scales, mean=False)
            next_signal, next_sigma = latents.levels(then)
            stepped = next_signal * (signal * noisy - sigma * velocity)
            stepped += next_sigma * (sigma * noisy + signal * velocity)
            target = solve(stepped, then)
        # no_grad left autocast with copies of the student's weights that carry no gradient.
        torch.clear_autocast_cache()
        output = solve(noisy, now)
        distance = ((output - target).square().mean(dim=(1, 2, 3)) + HUBER**2).sqrt()
        blotches, _ = latents.tint_error(output - target)
        _, cast = latents.tint_error(output - clean)
        grain = spectrum_distance(latents.principal(output), latents.principal(clean))
        tint = BLOTCH_WEIGHT * blotches + CAST_WEIGHT * cast
        shapes = feature_distance(teacher, output, clean, conditions)
        return distance.mean() + SPECTRUM_WEIGHT * grain + FEATURE_WEIGHT * shapes + tint

    fit(run, "consistency", student, loss)
    run.publish(student, "unet_lcm")
    habits = Habits(
        run.config.guidance,
        unwrapped_share=0,
        negative="empty text",
        decode="circular",
        guides_mean=False,
    )
    (run.out / HABITS_FILE).write_text(json.dumps(asdict(habits), indent=2) + "\n")


def spectrum_distance(output: Tensor, real: Tensor) -> Tensor:
    """How far the strength of each band of frequencies is from that in a real tile of the set.

    Regression averages away whatever it is unsure of. This term asks for the grain back, without
    saying where it goes.
    """

    def bands(x: Tensor) -> Tensor:
        spectrum = torch.fft.fft2(x - x.mean(dim=(2, 3), keepdim=True), norm="ortho")
        power = torch.view_as_real(spectrum).square().sum(dim=-1)
        return (nn.functional.adaptive_avg_pool2d(power, 4) + 1e-4).sqrt()

    return (bands(output) - bands(real)).abs().mean()


def feature_distance(
    teacher: UNet2DConditionModel, output: Tensor, real: Tensor, conditions: Tensor
) -> Tensor:
    """How far the histograms of the teacher's features are from those on a real tile of the set.

    A spectrum cannot tell a joint or a vein from a ripple of the same strength. These can.
    """
    timesteps = torch.full((len(real),), FEATURE_TIMESTEP, device=real.device)
    embedding = teacher.time_embedding(teacher.get_time_embed(real, timesteps))
    embedding = embedding + teacher.add_embedding(conditions)

    def histograms(x: Tensor) -> Iterator[Tensor]:
        x = teacher.conv_in(x)
        for block in teacher.down_blocks:
            x, (features, *_) = block(x, embedding)
            yield features.float().flatten(2).contiguous().sort(dim=2).values

    distances = [
        (
            (ours - theirs).square().mean(dim=(1, 2)) / (theirs.var(dim=2).mean(dim=1) + 1e-3)
            + 1e-4
        ).sqrt()
        for ours, theirs in zip(histograms(output), histograms(real), strict=True)
    ]
    return torch.stack(distances).mean()
