"""Matrix products, convolutions and attention, each in the form that its device runs fastest.

A weight that was left in main memory is sent to the device for each use.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

QUERY_BLOCK = 256
SCORE_SHIFT = 48
# Above these the sigmoid parts from exp by more than bf16 rounds, and below them terms underflow.
SAFE_SUMS = (1e-30, 2e-3)


def _packs(weight: Tensor) -> bool:
    """Whether to lay this weight out once for oneDNN, which would otherwise do so on every call."""
    return (
        weight.is_cpu
        and weight.dtype == torch.bfloat16
        and torch.backends.mkldnn.is_available()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def _held(weight: Tensor) -> Tensor:
    """A parameter, unless it is packed: that layout is the CPU's own, and cannot move or change."""
    return weight if weight.is_mkldnn else nn.Parameter(weight.detach(), requires_grad=False)


class Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, activation: str = "none") -> None:
        """Only a packed weight can take an activation."""
        super().__init__()
        self.activation = activation
        weight = weight.detach().flatten(1).contiguous()  # A 1 x 1 convolution is linear on pixels.
        self.weight = _held(
            torch.ops.mkldnn._reorder_linear_weight(weight, 1024) if _packs(weight) else weight
        )
        self.bias = None if bias is None else _held(bias)

    def forward(self, x: Tensor) -> Tensor:
        if self.weight.is_mkldnn:
            return torch.ops.mkldnn._linear_pointwise(
                x, self.weight, self.bias, self.activation, [], ""
            )
        return functional.linear(x, self.weight.to(x.device), self.bias)


class Convolution(nn.Module):
    """A convolution without padding, on channels-last maps."""

    def __init__(self, weight: Tensor, bias: Tensor | None, stride: int = 1) -> None:
        super().__init__()
        self.geometry = ([0, 0], [stride, stride], [1, 1], 1)  # Padding, stride, dilation, groups.
        weight = weight.detach().contiguous(memory_format=torch.channels_last)
        if _packs(weight):
            weight = torch.ops.mkldnn._reorder_convolution_weight(
                weight, *self.geometry, [1, weight.shape[1], 34, 34]
            )
        self.weight = _held(weight)
        self.bias = None if bias is None else _held(bias)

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
    scaled = query * query.shape[-1] ** -0.5
    heads = zip(*(each.flatten(0, 1) for each in (scaled, key, value)), strict=True)
    return torch.stack([_attend_head(*head) for head in heads]).view(query.shape)


def _attend_head(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Far below zero the sigmoid is exp, and oneDNN applies it while it writes the product.

    A column of ones among the values gives each row's sum. Those sums also prove that every score
    was in the range where this holds, and where they do not, the softmax is taken after all.
    """
    blocks = queries.contiguous().split(QUERY_BLOCK)
    weigh = Linear(keys, keys.new_full((len(keys),), -SCORE_SHIFT), "sigmoid")
    gather = Linear(functional.pad(values, (0, 1), value=1).T, None)
    mixed = torch.cat([gather.forward(weigh.forward(block)) for block in blocks])
    sums = mixed[:, -1:]
    if SAFE_SUMS[0] < sums.min() and sums.max() < SAFE_SUMS[1]:
        return mixed[:, :-1] / sums
    score = Linear(keys, None)
    return torch.cat([gather(score(block).softmax(dim=-1))[:, :-1] for block in blocks])
