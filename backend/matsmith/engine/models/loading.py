"""Gets a UNet from its file onto a device, with no second copy of it on the way."""

from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import nn

from matsmith.engine.devices import free_memory
from matsmith.engine.layers import kernels
from matsmith.engine.layers.tuning import tune

# A file's pages count as our memory until it is closed.
BYTES_PER_OPENING = 50 * 10**6
# What a 512 draft needs on the device beside the UNet, for each byte of its number format.
WORKING_BYTES = 450 * 10**6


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


def place(network: nn.Module, device: torch.device) -> bool:
    """Tune it for the device. Returns whether all of it is there."""
    weights = list(network.parameters())
    size, dtype = sum(weight.nbytes for weight in weights), weights[0].dtype
    del weights
    room = size if device.type == "cpu" else free_memory(device) - WORKING_BYTES * dtype.itemsize
    # bf16 on the CPU would be packed for oneDNN, and every card that has bf16 has room for it.
    if room >= size or dtype == torch.bfloat16:
        tune(network.to(device))
        return True
    tune(network)
    offload(network, device, room)
    return False


def offload(network: nn.Module, device: torch.device, room: int) -> None:
    """The large weights that do not fit stay in main memory, and are sent over for each use."""
    large = [m for m in network.modules() if isinstance(m, kernels.Linear | kernels.Convolution)]
    weights = {layer: layer.weight for layer in large}
    for layer in large:
        del layer.weight
    room -= sum(weight.nbytes for weight in network.to(device).parameters())
    for layer, weight in sorted(weights.items(), key=lambda each: each[1].nbytes):
        fits = (room := room - weight.nbytes) >= 0
        layer.weight = nn.Parameter(weight.to(device), requires_grad=False) if fits else weight
