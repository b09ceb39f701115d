"""Matrix products, convolutions and attention, each in the form that its device runs fastest.

A weight that was left in main memory is sent to the device for each use.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

QUERY_BLOCK = 256


def _packs(weight: Tensor) -> bool:
    """Whether to lay this weight out once for oneDNN, which would otherwise do so on every call."""
    return (
        weight.is_cpu
        and weight.dtype == torch.bfloat16
        and torch.backends.mkldnn.is_available()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


class Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        weight = (
            weight.detach().flatten(1).contiguous()
        )  # A 1 x 1 convolution is a linear layer on pixels.
        self.weight = (
            torch.ops.mkldnn._reorder_linear_weight(weight, 1024) if _packs(weight) else weight
        )
        self.bias = bias

    def forward(self, x: Tensor) -> Tensor:
        if self.weight.is_mkldnn:
            return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")
        return functional.linear(x, self.weight.to(x.device), self.bias)


class Convolution(nn.Module):
    """A convolution without padding, on channels-last maps."""

    def __init__(self, weight: Tensor, bias: Tensor | None, stride: int = 1) -> None:
        super().__init__()
        self.geometry = ([0, 0], [stride, stride], [1, 1], 1)  # Padding, stride, dilation, groups.
        self.weight = weight.detach().contiguous(memory_format=torch.channels_last)
        if _packs(weight):
            self.weight = torch.ops.mkldnn._reorder_convolution_weight(
                self.weight, *self.geometry, [1, weight.shape[1], 34, 34]
            )
        self.bias = bias

    def forward(self, x: Tensor) -> Tensor:
        if self.weight.is_mkldnn:
            return torch.ops.mkldnn._convolution_pointwise(
                x, self.weight, self.bias, *self.geometry, "none", [], ""
            )
        return functional.conv2d(x, self.weight.to(x.device), self.bias, self.geometry[1])


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Scaled dot-product attention on batch x heads x tokens x width."""
    if not _packs(query) or query.shape[2] <= QUERY_BLOCK:
        return functional.scaled_dot_product_attention(query, key, value)
    # The CPU's fused kernel is slow in bf16. A block of scores stays in cache between two products.
    result = torch.empty(query.shape, dtype=query.dtype)
    scaled = query * query.shape[-1] ** -0.5
    for queries, keys, values, out in zip(
        *(t.flatten(0, 1) for t in (scaled, key, value, result)), strict=True
    ):
        by_key, by_value = Linear(keys, None), Linear(values.T, None)
        for block, target in zip(
            queries.contiguous().split(QUERY_BLOCK), out.split(QUERY_BLOCK), strict=True
        ):
            target.copy_(by_value(by_key(block).softmax(dim=-1)))
    return result
