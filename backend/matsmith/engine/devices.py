"""Where the networks run, and in what precision."""

import torch

from matsmith.contract.errors import InputError

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
ACCELERATORS = ("cuda", "mps", "xpu")  # ROCm builds of torch call their devices cuda too.
MAX_PATCH_BATCH = 8


def pick_device(name: str | None = None) -> torch.device:
    """The named device, or else the first accelerator that is present, or else the CPU."""
    present = [kind for kind in ACCELERATORS if getattr(torch, kind).is_available()] + ["cpu"]
    if name in (None, "auto"):
        return torch.device(present[0])
    kind, colon, index = name.lower().partition(":")
    if kind not in present:
        raise InputError(
            f"There is no {name!r} device here. This machine has: {', '.join(present)}."
        )
    count = getattr(torch, kind).device_count()
    if colon and not (index.isdecimal() and int(index) < count):
        raise InputError(f"There is no {name!r} device here. The last one is {kind}:{count - 1}.")
    return torch.device(kind, int(index)) if colon else torch.device(kind)


def pick_precision(device: torch.device, name: str | None = None) -> torch.dtype:
    """The named precision, or the fastest that the hardware has.

    bf16 comes before fp16, in which autoencoders of this family can overflow.
    """
    if name not in (None, "auto"):
        if name not in PRECISIONS:
            raise InputError(f"The precision must be fp32, bf16 or fp16, not {name!r}.")
        return PRECISIONS[name]
    if device.type == "cuda":
        if torch.cuda.is_bf16_supported(including_emulation=False):
            return torch.bfloat16
        # Cards before Volta run fp16 slower than fp32.
        return (
            torch.float16 if torch.cuda.get_device_capability(device) >= (7, 0) else torch.float32
        )
    if device.type == "cpu":
        features = torch.cpu.get_capabilities()
        native = features.get("avx512_bf16") or features.get("amx_bf16")
        return torch.bfloat16 if native else torch.float32
    return torch.float16


def batch_for(device: torch.device, bytes_each: int) -> int:
    """How many patches to run at once. A CPU gains nothing from more than one."""
    if device.type == "cpu":
        return 1
    if device.type == "mps":
        free = torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    else:
        free, _ = getattr(torch, device.type).mem_get_info(device)
    # A power of two, so that small changes in free memory do not change the arithmetic.
    return min(2 ** max((free // bytes_each).bit_length() - 1, 0), MAX_PATCH_BATCH)
