"""NVIDIA's cards, from the driver's own library. A Flatpak has that, but no nvidia-smi."""

import ctypes
import os
import sys
from ctypes import byref, c_int, c_uint, c_void_p
from pathlib import Path

TEXT_BYTES = 96


def has_driver() -> bool:
    """Without loading it. Windows' older drivers keep NVML elsewhere, and need an update anyway."""
    if sys.platform == "win32":
        return Path(_library()).with_name("nvcuda.dll").exists()
    return Path("/proc/driver/nvidia").exists()


def cards() -> list[tuple[str, float, int]]:
    """Each one's name, compute capability and driver. A call returns 0 where it works."""
    try:
        nvml = ctypes.CDLL(_library())
    except OSError:
        return []
    text, count, found = ctypes.create_string_buffer(TEXT_BYTES), c_uint(), []
    if (
        nvml.nvmlInit_v2()
        or nvml.nvmlSystemGetDriverVersion(text, TEXT_BYTES)
        or nvml.nvmlDeviceGetCount_v2(byref(count))
    ):
        return []
    driver = int(text.value.partition(b".")[0])
    for number in range(count.value):
        card, major, minor = c_void_p(), c_int(), c_int()
        if not (
            nvml.nvmlDeviceGetHandleByIndex_v2(number, byref(card))
            or nvml.nvmlDeviceGetName(card, text, TEXT_BYTES)
            or nvml.nvmlDeviceGetCudaComputeCapability(card, byref(major), byref(minor))
        ):
            found.append((text.value.decode(), major.value + minor.value / 10, driver))
    nvml.nvmlShutdown()
    return found


def _library() -> str:
    if sys.platform == "win32":
        return str(Path(os.environ["SYSTEMROOT"], "System32", "nvml.dll"))
    return "libnvidia-ml.so.1"
