"""Sharing out a GPU's memory ahead. On Windows a full card pages slowly, and raises nothing."""

import torch

MAX_BATCH = 8
HEADROOM = 300 * 10**6
"""For the libraries' workspaces, and for what the allocator cannot use between its blocks."""


def free_memory(device: torch.device) -> int:
    """Of a GPU, counting what torch holds but does not use."""
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    backend = getattr(torch, device.type)
    used = backend.memory_allocated(device)
    try:
        return backend.mem_get_info(device)[0] + backend.memory_reserved(device) - used
    except RuntimeError:  # Intel's integrated graphics cannot tell, as they share main memory.
        return backend.get_device_properties(device).total_memory // 2 - used


def room_on(device: torch.device) -> int:
    return free_memory(device) - HEADROOM


def fits(device: torch.device, size: int) -> bool:
    return device.type == "cpu" or size <= room_on(device)


def batch_for(device: torch.device, bytes_each: int) -> int:
    """How many to run at once. A CPU gains nothing from more than one."""
    if device.type == "cpu":
        return 1
    count = max(room_on(device) // bytes_each, 1)
    # A power of two, so that small changes in free memory do not change the arithmetic.
    return min(2 ** (count.bit_length() - 1), MAX_BATCH)
