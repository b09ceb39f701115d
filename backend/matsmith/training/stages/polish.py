"""The polish stage: the few-step UNet runs as it does for a draft, and is judged by its look."""

from dataclasses import replace
from random import Random

import torch
from diffusers import UNet2DConditionModel
from torch import Tensor

from matsmith.contract.models import SAMPLERS, Part, Quality
from matsmith.engine.models.checkpoint import Checkpoint
from matsmith.engine.sampling import embed_guidance, make_scheduler
from matsmith.training.data.latents import Latents
from matsmith.training.loop import Loss, fit
from matsmith.training.losses import terms as losses
from matsmith.training.losses.appearance import Appearance
from matsmith.training.periodic import make_periodic
from matsmith.training.run import Run
from matsmith.training.schedule import Schedule
from matsmith.training.stages.consistency import HUBER
from matsmith.training.stages.proxy import fit_proxy

OTHER_STEPS = (1, 2, SAMPLERS[Quality.DRAFT].steps, SAMPLERS[Quality.FINE].steps)
LATENT_FLOOR = 0.01


def train_polish(run: Run) -> None:
    unet = run.published(UNet2DConditionModel, Part.LCM_UNET).requires_grad_(True)
    make_periodic(unet)
    fit(run, "polish", unet, polishing(run, Latents(run), unet))
    run.publish(unet, Part.LCM_UNET)
    run.publish_defaults(replace(Checkpoint(str(run.out)).defaults, polished=True))


def polishing(run: Run, latents: Latents, unet: UNet2DConditionModel) -> Loss:
    """Against a real tile of the same set. It needs no teacher, and so can pass one."""
    schedule, weights, checkpoint = Schedule.of(run), run.config.weights, Checkpoint(str(run.out))
    proxy, appearance = fit_proxy(run, latents), Appearance(run)
    guidance = torch.tensor([checkpoint.defaults.guidance])
    embedding = embed_guidance(guidance, unet.config.time_cond_proj_dim).to(run.device)
    scheduler = checkpoint.config(Part.SCHEDULER)

    def step(clean: Tensor, now: Tensor, conditions: Tensor) -> Tensor:
        noisy = schedule.mix(clean, torch.randn_like(clean), now)
        prediction = unet(noisy, now, conditions, timestep_cond=embedding).sample
        return schedule.unmix(noisy, prediction, now)[0]

    def loss(batch: int, share_done: float) -> dict[str, Tensor]:
        real, conditions = latents.draw(batch)
        shared = Random(share_done)  # Every process takes as many steps, so that none waits.
        steps, strength = SAMPLERS[Quality.DRAFT].steps, 1.0
        if shared.random() < run.config.polish.other_runs:
            steps, strength = shared.choice(OTHER_STEPS), min(shared.random() + 0.2, 1)
        timesteps = make_scheduler(scheduler, steps, few_step=True, strength=strength).timesteps
        *before, last = timesteps[: shared.randint(1, len(timesteps)), None].to(run.device)
        output = real if strength < 1 else torch.zeros_like(real)
        with torch.no_grad():
            for now in before:
                output = step(output, now, conditions)
        torch.clear_autocast_cache()  # Or the last step would use weights that carry no gradient.
        output = step(output, last, conditions)
        given = schedule.alphas[timesteps[0]] * (strength < 1)
        return appearance(proxy(output).float(), proxy(real).float()) | {
            "fine": weights.fine * _fine(*map(latents.principal, (output, real))),
            "colour": weights.colour * latents.cast(output - real),
            "kept": weights.kept * given * losses.huber(output, real, HUBER),
        }

    return loss


def _fine(output: Tensor, real: Tensor) -> Tensor:
    """Holds the detail that is too small for the proxy to show. A wrong mean would be a mesh."""
    covariance = losses.covariance(
        losses.with_slopes(output), losses.with_slopes(real), LATENT_FLOOR
    )
    offset = (output - real).mean(dim=(2, 3)).abs().mean()
    return losses.grain(output, real) + covariance / 2 + offset
