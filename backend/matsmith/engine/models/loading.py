"""Gets a UNet from its file onto a device, with no second copy of it on the way."""

from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import nn

from matsmith.engine import memory
from matsmith.engine.layers import kernels
from matsmith.engine.layers.tuning import tune

# A file's pages count as our memory until it is closed.
BYTES_PER_OPENING = 50 * 10**6
TUNED_SIZE = 1.05


def read_weights(kind: Any, config: dict[str, Any], file: Path, dtype: torch.dtype) -> Any:
    with torch.device("meta"):
        network = kind.from_config(config)
    waiting, weights = list(network.state_dict()), {}
    while waiting:
        with safe_open(file, "pt") as stored:
            if missing := sorted(set(waiting) - set(stored.keys())):
                raise ValueError(f"{len(missing)} weights are missing, such as {missing[0]}")
            read = 0
            while waiting and read < BYTES_PER_OPENING:
                tensor = stored.get_tensor(name := waiting.pop())
                weights[name], read = tensor.to(dtype, copy=True), read + tensor.nbytes
    network.load_state_dict(weights, assign=True)
    return network.eval().requires_grad_(False)


def place(network: nn.Module, device: torch.device, reserved: int) -> bool:
    """Tune it for the device, leaving `reserved` bytes free. Returns whether all of it is there."""
    # The tuned upsamplers have more weights.
    size = int(sum(weight.nbytes for weight in network.parameters()) * TUNED_SIZE)
    if memory.fits(device, size + reserved):
        tune(network.to(device))
        return True
    tune(network, in_place=False)
    offload(network, device, memory.room_on(device) - reserved)
    return False


def offload(network: nn.Module, device: torch.device, room: int) -> None:
    """The large weights that do not fit stay in main memory, and are sent over for each use."""
    large = [m for m in network.modules() if isinstance(m, kernels.Kernel)]
    weights = {layer: layer.weight for layer in large}
    for layer in large:
        del layer.weight
    room -= sum(weight.nbytes for weight in network.to(device).parameters())
    for layer, weight in sorted(weights.items(), key=lambda each: each[1].nbytes):
        fits = (room := room - weight.nbytes) >= 0
        layer.weight = nn.Parameter(weight.to(device), requires_grad=False) if fits else weight
