"""The one token that a UNet is given for each tile."""

from typing import Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from tqdm import tqdm

from matsmith.maps import preview
from matsmith.maps.channels import CHANNELS
from matsmith.training import lineage
from matsmith.training.data.space import build_space
from matsmith.training.data.tiles import Tiles
from matsmith.training.run import Run


class Conditions(Protocol):
    def draw(self, sets: Tensor, tiles: Tensor) -> Tensor:
        """B x width."""

    def negative(self, conditions: Tensor) -> Tensor:
        """What guidance steers away from."""


class Encoded:
    """From frozen encoders: a tile's picture or, where that is dropped, its caption."""

    def __init__(self, run: Run, name: str, tiles: Tiles, captions: list[str]) -> None:
        @torch.no_grad()
        def encode() -> dict[str, Tensor]:
            conditioner = run.engine().networks.conditioner
            images = [
                conditioner.image(_picture(tile))
                for tile in tqdm(tiles.pixels.flatten(0, 1), "conditions", disable=None)
            ]
            return {
                "texts": torch.cat([conditioner.text(caption) for caption in captions])[:, 0],
                "images": torch.cat(images).view(*tiles.pixels.shape[:2], -1),
                "negative": conditioner.negative("")[0, 0],
            }

        self.drop_text = run.config.conditions.drop_text
        self.known = run.cached(f"{name}-conditions.pt", encode, lineage.CONDITIONS)

    def draw(self, sets: Tensor, tiles: Tensor) -> Tensor:
        no_text = torch.rand(len(sets), 1) < self.drop_text
        return torch.where(no_text, self.known["images"][sets, tiles], self.known["texts"][sets])

    def negative(self, conditions: Tensor) -> Tensor:
        return self.known["negative"].to(conditions.device).expand_as(conditions)


def conditions_of(run: Run, tiles: Tiles) -> Conditions:
    if run.config.conditions.encoders == "taught":
        return build_space(run, tiles)
    return Encoded(run, "tiles", tiles, [entry.caption for entry in run.sets])


def _picture(tile: Tensor) -> Image.Image:
    values = tile.numpy() / np.float32(255)
    colour = preview.flat(values) if values.shape[2] == CHANNELS else values
    return Image.fromarray((colour * 255).astype(np.uint8))
