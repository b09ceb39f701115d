"""Matrix products, convolutions and attention, each in the form that its device runs fastest.

A weight that was left in main memory is sent to the device for each use.
"""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from matsmith.engine.layers import winograd

FEW_PIXELS = 18 * 18
QUERY_BLOCK = 256
SCORE_SHIFT = 48
# Above these the sigmoid parts from exp by more than bf16 rounds, and below them terms underflow.
SAFE_SUMS = (1e-30, 2e-3)
APPLE_HEADS = (32, 64, 72, 80, 96, 128, 256)
"""The widths for which Apple's GPUs have fused attention. Any other holds all of its scores."""


def _packs(weight: Tensor) -> bool:
    """Whether to lay this weight out once for oneDNN, which would otherwise do so on every call."""
    return (
        weight.is_cpu
        and weight.dtype == torch.bfloat16
        and torch.backends.mkldnn.is_available()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def _is_onednn_fp32(x: Tensor) -> bool:
    """Its products are a tenth faster than those of MKL, which torch would take."""
    return x.is_cpu and x.dtype == torch.float32 and torch.backends.mkldnn.is_available()


def _product(x: Tensor, weight: Tensor, bias: Tensor | None, activation: str = "none") -> Tensor:
    if weight.is_mkldnn or _is_onednn_fp32(x):
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, activation, [], "")
    return functional.linear(x, weight.to(x.device), bias)


class Kernel(nn.Module):
    weight: Tensor

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight, requires_grad=False)
        self.bias = None if bias is None else nn.Parameter(bias.detach(), requires_grad=False)

    @property
    def outputs(self) -> int:
        return self.weight.shape[0]

    @property
    def dtype(self) -> torch.dtype:
        return self.weight.dtype

    def pack(self) -> Self:
        """For use where it is. The CPU's own layout is no parameter: it cannot move or change."""
        if _packs(self.weight):
            packed = self._packed()
            del self.weight
            self.weight = packed
        return self

    def _packed(self) -> Tensor:
        raise NotImplementedError


class Linear(Kernel):
    def __init__(self, weight: Tensor, bias: Tensor | None, activation: str = "none") -> None:
        """Only a packed weight can take an activation. A 1 x 1 convolution is linear on pixels."""
        super().__init__(weight.detach().flatten(1).contiguous(), bias)
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        return _product(x, self.weight, self.bias, self.activation)

    def _packed(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight, 1024)


class Convolution(Kernel):
    """A convolution without padding, on channels-last maps."""

    def __init__(self, weight: Tensor, bias: Tensor | None, stride: int = 1) -> None:
        super().__init__(weight.detach().contiguous(memory_format=torch.channels_last), bias)
        self.stride = stride
        self.geometry = ([0, 0], [stride, stride], [1, 1], 1)  # Padding, stride, dilation, groups.

    def forward(self, x: Tensor) -> Tensor:
        if self.stride == 1 and winograd.pays(x, self.weight):
            return winograd.convolve(x, self.weight, self.bias)
        return self.directly(x)

    def directly(self, x: Tensor) -> Tensor:
        if self.weight.is_mkldnn:
            return torch.ops.mkldnn._convolution_pointwise(
                x, self.weight, self.bias, *self.geometry, "none", [], ""
            )
        if _is_onednn_fp32(x) and x[:, 0].numel() <= FEW_PIXELS:
            return self._as_product(x)
        return functional.conv2d(x, self.weight.to(x.device), self.bias, self.stride)

    def _as_product(self, x: Tensor) -> Tensor:
        """On few pixels, a convolution spends a third of its time in laying the weights out."""
        taps, pixels = self.weight.shape[2], x.permute(0, 2, 3, 1)
        patches = pixels.unfold(1, taps, self.stride).unfold(2, taps, self.stride).movedim(3, 5)
        weight = self.weight.permute(0, 2, 3, 1).flatten(1)
        return _product(patches.flatten(3), weight, self.bias).permute(0, 3, 1, 2)

    def _packed(self) -> Tensor:
        usual = [1, self.weight.shape[1], 34, 34]
        return torch.ops.mkldnn._reorder_convolution_weight(self.weight, *self.geometry, usual)


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Scaled dot-product attention on batch x heads x tokens x width."""
    width = query.shape[-1]
    if query.is_mps and width not in APPLE_HEADS and width < APPLE_HEADS[-1]:
        # Zeros add nothing to a score.
        spare = min(head for head in APPLE_HEADS if head > width) - width
        query, key, value = (functional.pad(each, (0, spare)) for each in (query, key, value))
        mixed = functional.scaled_dot_product_attention(query, key, value, scale=width**-0.5)
        return mixed[..., :width]
    if not _packs(query) or query.shape[2] <= QUERY_BLOCK:
        return functional.scaled_dot_product_attention(query, key, value)
    # The CPU's fused kernel is slow in bf16. A block of scores stays in cache between two products.
    heads = zip(*(each.flatten(0, 1) for each in (query * width**-0.5, key, value)), strict=True)
    return torch.stack([_attend_head(*head) for head in heads]).view(query.shape)


def _attend_head(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Far below zero the sigmoid is exp, and oneDNN applies it while it writes the product.

    A column of ones among the values gives each row's sum. Those sums also prove that every score
    was in the range where this holds, and where they do not, the softmax is taken after all.
    """
    blocks = queries.contiguous().split(QUERY_BLOCK)
    weigh = Linear(keys, keys.new_full((len(keys),), -SCORE_SHIFT), "sigmoid").pack()
    gather = Linear(functional.pad(values, (0, 1), value=1).T, None).pack()
    mixed = torch.cat([gather.forward(weigh.forward(block)) for block in blocks])
    sums = mixed[:, -1:]
    if SAFE_SUMS[0] < sums.min() and sums.max() < SAFE_SUMS[1]:
        return mixed[:, :-1] / sums
    score = Linear(keys, None).pack()
    return torch.cat([gather(score(block).softmax(dim=-1))[:, :-1] for block in blocks])
