"""Proves the device with real kernels, and describes the installation."""

import platform
from importlib import metadata

import torch

from matsmith.contract import VERSION
from matsmith.contract.diagnosis import Diagnosis
from matsmith.engine import devices
from matsmith.engine.probe_cache import remembered

# A 512 draft of the published model, as the convolutions that take as long.
DRAFT_FLOP, WINOGRAD_DRAFT_FLOP = 7e12, 4.2e12
LIBRARIES = ("torch", "diffusers", "transformers", "huggingface-hub", "numpy")


def diagnose(device: torch.device, dtype: torch.dtype, failure: str = "") -> Diagnosis:
    """`failure` is why a GPU that passed these checks was given up."""
    name, precision = devices.name_of(device), {v: k for k, v in devices.PRECISIONS.items()}[dtype]
    unused = [kind for kind in devices.present_devices() if kind not in ("cpu", device.type)]
    faults = [
        f"{k}: {f}" for k in unused if (f := devices.fault_of(torch.device(k), torch.float32))
    ]
    key = f"rate {platform.node()} {name} {precision} {torch.get_num_threads()}"
    flop = WINOGRAD_DRAFT_FLOP if (device.type, precision) == ("cpu", "fp32") else DRAFT_FLOP
    seconds = flop / remembered(key, lambda: devices.convolution_rate(device, dtype))
    return Diagnosis(device.type, name, precision, seconds, failure or " ".join(faults))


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
