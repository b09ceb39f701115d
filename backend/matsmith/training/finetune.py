"""The finetune stage: LoRA on the base UNet, merged into it and into the few-step UNet.

Distillation moves the weights so little that a change learned on one UNet holds on the other.
"""

import torch
from diffusers import UNet2DConditionModel

from matsmith.contract.errors import InputError
from matsmith.training.diffusion import supervised
from matsmith.training.latents import Latents
from matsmith.training.loop import fit
from matsmith.training.periodic import make_periodic
from matsmith.training.run import Run

LAYERS = "to_q to_k to_v to_out.0 proj_in proj_out conv1 conv2 time_emb_proj conv_shortcut"
LARGE_UNET = 10**8  # Parameters, above which activations are recomputed to save memory.


def train_finetune(run: Run) -> None:
    try:
        from peft import LoraConfig, inject_adapter_in_model
        from peft.tuners.lora import LoraLayer
    except ImportError as error:
        raise InputError('Fine-tuning needs the extra: pip install ".[lora]".') from error
    assert run.base
    latents = Latents(run)
    torch.manual_seed(run.config.seed)
    unet, rank = run.base.load(UNet2DConditionModel, "unet"), run.config.lora_rank
    if unet.num_parameters() > LARGE_UNET:
        unet.enable_gradient_checkpointing()
    inject_adapter_in_model(
        LoraConfig(r=rank, lora_alpha=rank, target_modules=LAYERS.split()), unet
    )
    make_periodic(unet)
    fit(run, "finetune", unet, supervised(run, latents, unet))

    with torch.no_grad():
        changes = {
            name: layer.get_delta_weight("default").cpu()
            for name, layer in unet.named_modules()
            if isinstance(layer, LoraLayer)
        }
        del unet
        for part in ("unet", "unet_lcm"):
            merged = run.base.load(UNet2DConditionModel, part)
            for name, change in changes.items():
                merged.get_submodule(name).weight += change
            run.publish(merged, part)
