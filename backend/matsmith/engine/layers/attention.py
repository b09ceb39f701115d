"""Attention layers in place of diffusers' own. A channels-last map is already a list of tokens."""

from typing import Any

import torch
from diffusers.models.activations import GEGLU
from torch import Tensor, nn

from matsmith.engine.layers import kernels, mode
from matsmith.engine.layers.convolution import Norm


def _linear(*layers: Any) -> kernels.Linear:
    """One product in place of several on the same input."""
    bias = None if layers[0].bias is None else torch.cat([layer.bias for layer in layers])
    return kernels.Linear(torch.cat([layer.weight for layer in layers]), bias)


def _attend(heads: int, *tokens: Tensor) -> Tensor:
    query, key, value = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in tokens)
    return kernels.attend(query, key, value).transpose(1, 2).flatten(2)


class SelfAttention(nn.Module):
    def __init__(self, plain: Any) -> None:
        super().__init__()
        self.heads = plain.heads
        self.project = _linear(plain.to_q, plain.to_k, plain.to_v)
        self.out = _linear(plain.to_out[0])

    def forward(self, tokens: Tensor) -> Tensor:
        return self.out.forward(_attend(self.heads, *self.project(tokens).chunk(3, dim=-1)))


class CrossAttention(nn.Module):
    """With one condition token the softmax is 1, so the layer is a bias: `out(value(token))`."""

    def __init__(self, plain: Any, norm: nn.Module) -> None:
        super().__init__()
        self.heads, self.norm = plain.heads, norm
        self.query, self.key, self.value = plain.to_q, plain.to_k, plain.to_v
        self.out = plain.to_out[0]

    def forward(self, tokens: Tensor, condition: Tensor) -> Tensor:
        if condition.shape[1] > 1:
            query = self.query(self.norm(tokens))
            mixed = _attend(self.heads, query, self.key(condition), self.value(condition))
            return self.out(mixed)
        return self.out(self.value(condition))


class Block(nn.Module):
    def __init__(self, plain: Any) -> None:
        super().__init__()
        self.norm1, self.norm3 = plain.norm1, plain.norm3
        self.attend_self = SelfAttention(plain.attn1)
        self.attend_condition = CrossAttention(plain.attn2, plain.norm2)
        gated, _dropout, contract = plain.ff.net
        halves = zip(gated.proj.weight.chunk(2), gated.proj.bias.chunk(2), strict=True)
        self.expand, self.gate = (kernels.Linear(*half) for half in halves)
        self.contract = _linear(contract)

    def forward(self, tokens: Tensor, condition: Tensor, share: Tensor | None = None) -> Tensor:
        """`share` is, for each token, how far the region's condition holds instead."""
        tokens += self.attend_self(self.norm1(tokens))
        heard = self.attend_condition(tokens, condition)
        if share is not None and (region := mode.current().region):
            heard = torch.lerp(heard, self.attend_condition(tokens, region.tokens), share)
        tokens += heard
        normed = self.norm3(tokens)
        tokens += self.contract(self.expand(normed).mul_(nn.functional.gelu(self.gate(normed))))
        return tokens


class Transformer(nn.Module):
    """The UNet's spatial transformer."""

    def __init__(self, plain: Any) -> None:
        super().__init__()
        self.norm = plain.norm
        self.enter, self.leave = _linear(plain.proj_in), _linear(plain.proj_out)
        self.blocks = nn.ModuleList(Block(block) for block in plain.transformer_blocks)

    @staticmethod
    def fits(plain: Any) -> bool:
        return all(
            isinstance(block.ff.net[0], GEGLU)
            and block.attn2 is not None
            and not (
                block.only_cross_attention or block.attn2.norm_cross or hasattr(block, "fuser")
            )
            for block in plain.transformer_blocks
        )

    def forward(self, x: Tensor, encoder_hidden_states: Tensor, **_: object) -> tuple[Tensor]:
        windows, region = mode.current().windows, mode.current().region
        tokens = self.enter(
            windows.split(region.normalise(x, self.norm) if region else self.norm(x))
        )
        share = windows.split(region.share_for(x)) if region else None
        for block in self.blocks:
            tokens = block(tokens, encoder_hidden_states, share)
        return (windows.join(self.leave(tokens), x).add_(x),)


class MapAttention(nn.Module):
    """The attention in the middle of the autoencoder."""

    def __init__(self, plain: Any) -> None:
        super().__init__()
        self.norm, self.attend = Norm(plain.group_norm), SelfAttention(plain)

    @staticmethod
    def fits(plain: Any) -> bool:
        return bool(plain.group_norm and plain.residual_connection) and (
            plain.rescale_output_factor == 1
        )

    def forward(self, x: Tensor, **_: object) -> Tensor:
        windows = mode.current().windows
        return windows.join(self.attend(windows.split(self.norm(x))), x).add_(x)
