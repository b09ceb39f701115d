"""Fine-tuning with LoRA: first the base UNet, and then the few-step one that artists run."""

from collections.abc import Callable

import torch
from diffusers import UNet2DConditionModel

from matsmith.contract.errors import InputError
from matsmith.contract.models import Part
from matsmith.training.data.latents import Latents
from matsmith.training.loop import Loss, fit
from matsmith.training.periodic import make_periodic
from matsmith.training.run import Run
from matsmith.training.stages.consistency import distillation
from matsmith.training.stages.diffusion import supervised
from matsmith.training.stages.polish import polishing

LAYERS = "to_q to_k to_v to_out.0 proj_in proj_out conv1 conv2 time_emb_proj conv_shortcut"
LARGE_UNET = 10**8  # Parameters, above which activations are recomputed to save memory.


def train_finetune(run: Run) -> None:
    _adapt(run, "finetune", Part.BASE_UNET, supervised)


def train_redistil(run: Run) -> None:
    """Adding the base UNet's change to the few-step one is not enough: it has to learn it.

    It learns by the loss that it was last trained with.
    """
    assert run.base
    _adapt(
        run, "redistil", Part.LCM_UNET, polishing if run.base.defaults.polished else distillation
    )


def _adapt(
    run: Run, stage: str, part: Part, loss: Callable[[Run, Latents, UNet2DConditionModel], Loss]
) -> None:
    """The adapter is merged, so the result is an ordinary checkpoint and runs as fast."""
    try:
        from peft import LoraConfig, get_peft_model
    except ImportError as error:
        raise InputError('Fine-tuning needs the extra: pip install ".[lora]".') from error
    assert run.base
    latents, rank = Latents(run), run.config.lora_rank
    torch.manual_seed(run.config.seed)
    unet = run.base.load(UNet2DConditionModel, part)
    if unet.num_parameters() > LARGE_UNET:
        unet.enable_gradient_checkpointing()
    adapted = get_peft_model(
        unet, LoraConfig(r=rank, lora_alpha=rank, target_modules=LAYERS.split())
    )
    make_periodic(unet)
    fit(run, stage, unet, loss(run, latents, unet))
    run.publish(adapted.merge_and_unload(), part)
