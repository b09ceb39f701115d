"""Where the networks run, and in what precision."""

import time
from functools import cache

import torch
from torch.nn import functional

from matsmith.contract.errors import InputError
from matsmith.engine.layers import kernels
from matsmith.engine.memory import free_memory
from matsmith.engine.probe_cache import remembered

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
ACCELERATORS = ("cuda", "mps", "xpu")  # ROCm builds of torch call their devices cuda too.
NEARLY_AS_FAST = 0.75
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
    if device.type == "cpu":
        features = torch.cpu.get_capabilities()
        native = features.get("avx512_bf16") or features.get("amx_bf16")
        return torch.bfloat16 if native else torch.float32
    key = f"precision {name_of(device)} {torch.__version__}"
    return PRECISIONS[remembered(key, lambda: _timed_precision(device))]


def _timed_precision(device: torch.device) -> str:
    """What a card says of itself misleads: a GTX 16 is slow in fp16, and RDNA 2 emulates bf16."""
    # bf16 comes before fp16, in which autoencoders of this family can overflow.
    names = ["bf16", "fp16", "fp32"] if device.type == "cuda" else ["fp16", "fp32"]
    rates = {
        name: convolution_rate(device, PRECISIONS[name])
        for name in names
        if not fault_of(device, PRECISIONS[name])
    }
    fast = (name for name, rate in rates.items() if rate >= NEARLY_AS_FAST * max(rates.values()))
    return next(fast, "fp32")


@torch.inference_mode()
def convolution_rate(device: torch.device, dtype: torch.dtype) -> float:
    """Operations a second in a plain convolution. A first run may search for its kernel."""
    width, side = 320, 64
    weight = torch.ones(width, width, 3, 3, device=device, dtype=dtype)
    convolve = kernels.Convolution(weight, None).pack().directly
    x = torch.ones(1, side + 2, side + 2, width, device=device, dtype=dtype).permute(0, 3, 1, 2)
    repeats, times = 1 if device.type == "cpu" else 10, []
    for _ in range(4):
        start = time.perf_counter()
        [convolve(x) for _ in range(repeats)][-1][0, 0, 0, 0].item()  # Waits for the device.
        times.append((time.perf_counter() - start) / repeats)
    return 2 * 9 * width**2 * side**2 / min(times)


@cache
def fault_of(device: torch.device, dtype: torch.dtype) -> str | None:
    """Runs a convolution, a norm and attention, and holds them to the CPU's result.

    A build of torch can list a card that it has no kernels for, and some cards' half precision
    gives only NaN.
    """
    generator = torch.Generator().manual_seed(0)
    shapes = (1, 32, 16, 16), (32, 32, 3, 3)
    inputs = [torch.randn(shape, generator=generator) for shape in shapes]

    def layers(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        x = functional.group_norm(functional.conv2d(x, weight, padding=1), 4)
        tokens = x.flatten(2).mT[None].contiguous()
        return functional.scaled_dot_product_attention(tokens, tokens, tokens).float().cpu()

    try:
        found = layers(*(each.to(device, dtype) for each in inputs))
        if device.type != "cpu":
            name_of(device), free_memory(device)
    except Exception as error:  # Drivers fail in every way.
        return cause_of(error)
    wanted = layers(*inputs)
    right = (found - wanted).norm() / wanted.norm() < MAX_KERNEL_ERROR
    return None if right else "Its kernels give wrong results."


def cause_of(error: Exception) -> str:
    return next(iter(str(error).splitlines()), "Its kernels fail.")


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
