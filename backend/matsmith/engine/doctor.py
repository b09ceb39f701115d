"""Proves the device with real kernels, and describes the installation."""

import platform
import time
from importlib import metadata

import torch

from matsmith.contract import VERSION
from matsmith.contract.diagnosis import Diagnosis
from matsmith.engine import devices
from matsmith.engine.layers import kernels
from matsmith.engine.probe_cache import remembered

# A 512 draft of the published model, as the convolutions that take as long.
DRAFT_FLOP = 7e12
LIBRARIES = ("torch", "diffusers", "transformers", "huggingface-hub", "numpy")


def diagnose(device: torch.device, dtype: torch.dtype) -> Diagnosis:
    name, precision = devices.name_of(device), {v: k for k, v in devices.PRECISIONS.items()}[dtype]
    unused = [kind for kind in devices.present_devices() if kind not in ("cpu", device.type)]
    faults = [
        f"{k}: {f}" for k in unused if (f := devices.fault_of(torch.device(k), torch.float32))
    ]
    key = f"rate {platform.node()} {name} {precision} {torch.get_num_threads()}"
    seconds = DRAFT_FLOP / remembered(key, lambda: convolution_rate(device, dtype))
    return Diagnosis(device.type, name, precision, seconds, " ".join(faults))


@torch.inference_mode()
def convolution_rate(device: torch.device, dtype: torch.dtype) -> float:
    """Floating-point operations a second, at the best of a few runs."""
    width, side = 320, 64
    convolve = kernels.Convolution(torch.ones(width, width, 3, 3, device=device, dtype=dtype), None)
    convolve.pack()
    x = torch.ones(1, side + 2, side + 2, width, device=device, dtype=dtype).permute(0, 3, 1, 2)
    repeats, times = 1 if device.type == "cpu" else 20, []
    for _ in range(4):
        start = time.perf_counter()
        [convolve(x) for _ in range(repeats)][-1][0, 0, 0, 0].item()  # Waits for the device.
        times.append((time.perf_counter() - start) / repeats)
    return 2 * 9 * width**2 * side**2 / min(times)


def describe(diagnosis: Diagnosis) -> str:
    """For a bug report. It holds no path, prompt or user name."""
    return "\n".join(
        [
            f"Matsmith {VERSION}, Python {platform.python_version()}, {platform.platform()}",
            ", ".join(f"{name} {metadata.version(name)}" for name in LIBRARIES),
            f"Device: {diagnosis.device}, in {diagnosis.precision}",
            diagnosis.text,
        ]
    )
