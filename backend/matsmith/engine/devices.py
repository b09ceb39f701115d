"""Where the networks run, and in what precision."""

from functools import cache

import torch
from torch.nn import functional

from matsmith.contract.errors import InputError

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
ACCELERATORS = ("cuda", "mps", "xpu")  # ROCm builds of torch call their devices cuda too.
MAX_PATCH_BATCH = 8
MAX_KERNEL_ERROR = 0.05


def present_devices() -> list[str]:
    return [kind for kind in ACCELERATORS if getattr(torch, kind).is_available()] + ["cpu"]


def pick_device(name: str | None = None) -> torch.device:
    """The named device, or else the first accelerator that works, or else the CPU."""
    present = present_devices()
    if name in (None, "auto"):
        devices = map(torch.device, present)
        return next(d for d in devices if d.type == "cpu" or not fault_of(d, torch.float32))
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
    """The named precision, or the fastest that works on the hardware."""
    if name not in (None, "auto"):
        if name not in PRECISIONS:
            raise InputError(f"The precision must be fp32, bf16 or fp16, not {name!r}.")
        return PRECISIONS[name]
    fastest = _fastest(device)
    return torch.float32 if fault_of(device, fastest) else fastest


def _fastest(device: torch.device) -> torch.dtype:
    """bf16 comes before fp16, in which autoencoders of this family can overflow."""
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


@cache
def fault_of(device: torch.device, dtype: torch.dtype) -> str | None:
    """Runs a convolution, a norm and attention, and holds them to the CPU's result.

    A build of torch can list a card that it has no kernels for, and some cards' half precision
    gives only NaN.
    """
    generator = torch.Generator().manual_seed(0)
    shapes = (1, 32, 16, 16), (32, 32, 3, 3)
    inputs = [torch.randn(shape, generator=generator) for shape in shapes]

    def kernels(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        x = functional.group_norm(functional.conv2d(x, weight, padding=1), 4)
        tokens = x.flatten(2).mT[None].contiguous()
        return functional.scaled_dot_product_attention(tokens, tokens, tokens).float().cpu()

    try:
        found = kernels(*(each.to(device, dtype) for each in inputs))
    except RuntimeError as error:
        return next(iter(str(error).splitlines()), "Its kernels fail.")
    wanted = kernels(*inputs)
    right = (found - wanted).norm() / wanted.norm() < MAX_KERNEL_ERROR
    return None if right else "Its kernels give wrong results."


def name_of(device: torch.device) -> str:
    if device.type in ("cuda", "xpu"):
        return getattr(torch, device.type).get_device_name(device)
    return "the Apple GPU" if device.type == "mps" else "the CPU"


def share_of_device(name: str | None, local_rank: int) -> str:
    """Each process on a machine takes its own GPU, unless one is named."""
    device = pick_device(name)
    if device.index is None and device.type in ("cuda", "xpu"):
        return f"{device.type}:{local_rank % getattr(torch, device.type).device_count()}"
    return str(device)


def free_memory(device: torch.device) -> int:
    """Of a GPU, counting what torch holds but does not use."""
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    backend = getattr(torch, device.type)
    spare = backend.memory_reserved(device) - backend.memory_allocated(device)
    return backend.mem_get_info(device)[0] + spare


def batch_for(device: torch.device, bytes_each: int) -> int:
    """How many patches to run at once. A CPU gains nothing from more than one."""
    if device.type == "cpu":
        return 1
    free = free_memory(device)
    # A power of two, so that small changes in free memory do not change the arithmetic.
    return min(2 ** max((free // bytes_each).bit_length() - 1, 0), MAX_PATCH_BATCH)
