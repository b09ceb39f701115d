"""SigLIP as a teacher: pictures and thousands of short texts in one space, cheaply."""

from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import interpolate, normalize, scaled_dot_product_attention
from transformers import PreTrainedTokenizerFast, SiglipModel

EXACT_TEXTS, BATCH = 6, 64

Memory = list[tuple[Tensor, Tensor]]
"""Each layer's keys and values, B x heads x positions x width."""


@torch.no_grad()
def embed_pictures(name: str, pictures: Tensor, device: torch.device) -> Tensor:
    """Unit vectors for B x 3 x H x W pictures in 0..1."""
    model: Any = SiglipModel.from_pretrained(name).vision_model
    model.to(device)
    parts, side = [], model.config.image_size
    for part in pictures.split(8):
        pixels = interpolate(part, side, mode="bicubic", antialias=True).to(device) * 2 - 1
        parts.append(model(pixels).pooler_output.cpu())
    return normalize(torch.cat(parts))


class TextTower:
    """SigLIP pads a text to 64 tokens and attends to the padding, so none can be left off.

    But among short texts of one length, only a few padded positions differ. So a few texts are
    run whole, and the rest reuse their keys and values at all the other positions.
    """

    def __init__(self, name: str, device: torch.device) -> None:
        self.tokenizer = PreTrainedTokenizerFast.from_pretrained(name)
        self.model: Any = SiglipModel.from_pretrained(name).text_model
        self.model.to(device)

    @torch.no_grad()
    def embed(self, texts: list[str]) -> Tensor:
        """Unit vectors."""
        ids = self.tokenizer(texts).input_ids
        vectors = torch.empty(len(texts), self.model.config.projection_size)
        order = sorted(range(len(texts)), key=lambda n: len(ids[n]))
        for _, group in groupby(order, key=lambda n: len(ids[n])):
            rows = list(group)
            vectors[rows] = self._of_one_length(torch.tensor([ids[n] for n in rows])).cpu()
        return normalize(vectors)

    def _of_one_length(self, ids: Tensor) -> Tensor:
        length, total = ids.shape[1], self.model.config.max_position_embeddings
        padding = torch.full((len(ids), total - length), self.tokenizer.pad_token_id)
        ids = torch.cat([ids, padding], dim=1).to(self.model.device)
        exact, memory = self._run(ids[:: -(-len(ids) // EXACT_TEXTS)], list(range(total)))
        if len(exact) == len(ids):
            return exact
        spreads = torch.stack([values.var(dim=0).sum(dim=(0, 2)) for _, values in memory])
        spread = (spreads / spreads.amax(dim=1, keepdim=True)).sum(dim=0)[length:-1]
        varying = spread.argsort(descending=True)[: length + 1] + length
        positions = [*range(length), *varying.tolist(), total - 1]
        shared = [(k.mean(dim=0, keepdim=True), v.mean(dim=0, keepdim=True)) for k, v in memory]
        return torch.cat([self._run(part, positions, shared)[0] for part in ids.split(BATCH)])

    def _run(
        self, ids: Tensor, positions: list[int], shared: Memory | None = None
    ) -> tuple[Tensor, Memory]:
        places = torch.tensor(positions, device=ids.device)
        states, memory = self.model.embeddings(ids[:, places], places[None]), []
        for number, layer in enumerate(self.model.encoder.layers):
            attention, normed = layer.self_attn, layer.layer_norm1(states)
            queries, keys, values = (
                project(normed).unflatten(2, (attention.num_heads, -1)).transpose(1, 2)
                for project in (attention.q_proj, attention.k_proj, attention.v_proj)
            )
            memory.append((keys, values))
            if shared:
                keys, values = (
                    old.expand(len(ids), -1, -1, -1).index_copy(2, places, new)
                    for old, new in zip(shared[number], memory[-1], strict=True)
                )
            attended = scaled_dot_product_attention(queries, keys, values)
            states = states + attention.out_proj(attended.transpose(1, 2).flatten(2))
            states = states + layer.mlp(layer.layer_norm2(states))
        return self.model.head(self.model.final_layer_norm(states[:, -1])), memory
