"""The consistency stage: distils the base UNet and its guidance into the few-step UNet."""

from dataclasses import replace

import torch
from diffusers import UNet2DConditionModel
from torch import Tensor, nn

from matsmith.contract.models import Part
from matsmith.engine.models.checkpoint import Checkpoint
from matsmith.engine.sampling import embed_guidance, guide
from matsmith.training.data.latents import Latents
from matsmith.training.loop import Loss, fit
from matsmith.training.losses import terms as losses
from matsmith.training.periodic import make_periodic
from matsmith.training.run import Run
from matsmith.training.schedule import LAST_TIMESTEP, Schedule
from matsmith.training.unets import encoder_features

HUBER = 0.05
FEATURE_TIMESTEP = 250


def train_consistency(run: Run) -> None:
    defaults, wanted = Checkpoint(str(run.out)).defaults, run.config.defaults
    run.publish_defaults(
        replace(
            defaults, guidance=wanted.guidance, full_guidance=wanted.full_guidance, polished=False
        )
    )
    config = UNet2DConditionModel.load_config(run.out / Part.BASE_UNET)
    width = config["block_out_channels"][0] * 4 // 5
    public = {key: value for key, value in config.items() if not key.startswith("_")}
    student = UNet2DConditionModel(**public | {"time_cond_proj_dim": width})
    student.load_state_dict(
        run.published(UNet2DConditionModel, Part.BASE_UNET).state_dict(), strict=False
    )
    nn.init.zeros_(student.time_embedding.cond_proj.weight)
    make_periodic(student)
    fit(run, "consistency", student, distillation(run, Latents(run), student))
    run.publish(student, Part.LCM_UNET)


def distillation(run: Run, latents: Latents, student: UNet2DConditionModel) -> Loss:
    """From the run's base UNet, with guidance."""
    schedule, settings, weights = Schedule.of(run), run.config.sampling, run.config.weights
    defaults, width = Checkpoint(str(run.out)).defaults, student.config.time_cond_proj_dim
    teacher = run.published(UNet2DConditionModel, Part.BASE_UNET)
    make_periodic(teacher)
    teacher.to(run.device, memory_format=torch.channels_last)

    def loss(batch: int, _: float) -> dict[str, Tensor]:
        clean, conditions = latents.draw(batch)
        guidance = 1 + torch.rand(batch) * (defaults.guidance + settings.guidance_span - 1)
        scales = (1 + settings.guidance_gain * (guidance - 1)).to(run.device).view(-1, 1, 1, 1)
        embedding = embed_guidance(guidance, width).to(run.device)

        def solve(noisy: Tensor, timesteps: Tensor) -> Tensor:
            prediction = student(noisy, timesteps, conditions, timestep_cond=embedding).sample
            solved = schedule.unmix(noisy, prediction, timesteps)[0]
            # The boundary condition: with no noise left, the function is the identity.
            return torch.where(timesteps.view(-1, 1, 1, 1) == 0, noisy, solved)

        # On the sampler's grid of 20, with extra weight on pure noise, where every draft begins.
        spread = (torch.arange(batch) + torch.rand(batch))[torch.randperm(batch)] / batch
        now = ((spread * 54).long() * 20 + 19).clamp(max=LAST_TIMESTEP).to(run.device)
        then = (now - settings.skip).clamp(min=0)
        noisy = schedule.mix(clean, torch.randn_like(clean), now)
        with torch.no_grad():
            pair = torch.cat([conditions, latents.conditions.negative(conditions)])
            towards, away = teacher(noisy.repeat(2, 1, 1, 1), now.repeat(2), pair).sample.chunk(2)
            guided = guide(towards.float(), away.float(), scales, mean=defaults.guides_mean)
            target = solve(schedule.step(noisy, guided, now, then), then)
        # no_grad left autocast with copies of the student's weights that carry no gradient.
        torch.clear_autocast_cache()
        output = solve(noisy, now)
        terms = {"consistency": losses.huber(output, target, HUBER)}
        if weights.grain:
            turned = latents.principal(output), latents.principal(clean)
            terms["grain"] = weights.grain * losses.grain(*turned)
        if weights.shapes:
            terms["shapes"] = weights.shapes * _shapes(teacher, output, clean, conditions)
        return terms | latents.tint(output - target, output - clean)

    return loss


def _shapes(teacher: UNet2DConditionModel, output: Tensor, real: Tensor, tokens: Tensor) -> Tensor:
    timesteps = torch.full((len(real),), FEATURE_TIMESTEP, device=real.device)
    ours, theirs = ([*encoder_features(teacher, x, timesteps, tokens)][:-1] for x in (output, real))
    return torch.stack(list(map(losses.histograms, ours, theirs, strict=True))).mean()
