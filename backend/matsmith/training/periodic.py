"""Circular padding for networks in training. The engine has its own, for inference only."""

from typing import Any

import torch
from diffusers.models.downsampling import Downsample2D
from torch import Tensor, nn

from matsmith.engine.layers.padding import pad


class Wrap(torch.autograd.Function):
    """Circular padding by 1. Autograd's own gradient for it costs a third of a training step."""

    @staticmethod
    def forward(_: Any, x: Tensor) -> Tensor:
        return pad(x, wrap=True)

    @staticmethod
    def backward(_: Any, *gradients: Tensor) -> Tensor:
        (padded,) = gradients
        inner = padded[:, :, 1:-1, 1:-1].clone(memory_format=torch.channels_last)
        for edge, source in ((0, -1), (-1, 0)):
            inner[:, :, edge] += padded[:, :, source, 1:-1]
            inner[..., edge] += padded[:, :, 1:-1, source]
            inner[:, :, edge, 0] += padded[:, :, source, -1]
            inner[:, :, edge, -1] += padded[:, :, source, 0]
        return inner


class WrappedConv(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        if torch.is_autocast_enabled(input.device.type):
            input = input.to(torch.get_autocast_dtype(input.device.type))
        x = Wrap.apply(input)
        if self.padding == (0, 0):  # The encoder's stride-2 layers pad right and below only.
            x = x[:, :, 1:, 1:]
        return nn.functional.conv2d(x, self.weight, self.bias, self.stride)


def make_periodic(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, nn.Conv2d) and module.kernel_size == (3, 3):
            module.__class__ = WrappedConv
        elif isinstance(module, Downsample2D):
            module.padding = 1  # Stops it from adding zeros before its convolution.
