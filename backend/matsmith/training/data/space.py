"""The space of conditions, in which the text encoder, the image encoder and the UNets meet.

A condition is a style and a colour. Each set has a style, placed by its caption and its picture so
that similar sets are neighbours. The colour is a tile's mean. Keeping the two apart is what lets
a few hundred sets answer "blue brick".
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from matsmith.contract.models import Part
from matsmith.engine.models.teachers import embed_images, embed_texts
from matsmith.maps import preview
from matsmith.maps.channels import COLOUR
from matsmith.maps.io.library import Entry
from matsmith.training.data import colours
from matsmith.training.data.tiles import Tiles
from matsmith.training.run import Run

COLOUR_REPEATS = 3
COLOUR_WIDTH = 3 * COLOUR_REPEATS
LAB_CENTRE, LAB_SPREAD = (50.0, 0.0, 8.0), (20.0, 16.0, 16.0)
NEIGHBOURS = 8


@dataclass(frozen=True)
class Space:
    styles: Tensor
    """sets x width, unit vectors."""
    colours: Tensor
    """sets x tiles x 3, in Lab."""

    def draw(self, sets: Tensor, tiles: Tensor) -> Tensor:
        """Conditions for these tiles, blurred as much as an encoder's answers will be."""
        styles, count = self.styles[sets], len(sets)
        nearest = (styles @ self.styles.T).topk(min(NEIGHBOURS + 1, len(self.styles))).indices
        other = nearest[torch.arange(count), torch.randint(nearest.shape[1], (count,))]
        styles = styles + self.styles[other] * (torch.rand(count, 1) * 2 - 1).clamp(0, 0.9)
        styles = styles + normalize(torch.randn_like(styles)) * torch.rand(count, 1) * 0.35
        return condition(styles, self.colours[sets, tiles] + torch.randn(count, 3) * 0.5)

    def negative(self, conditions: Tensor) -> Tensor:
        """The same colour and no particular material."""
        blank = conditions.clone()
        blank[..., :-COLOUR_WIDTH] = 0
        return blank


def condition(styles: Tensor, lab: Tensor) -> Tensor:
    """B x width, with about unit variance in each number."""
    colour = (lab - torch.tensor(LAB_CENTRE)) / torch.tensor(LAB_SPREAD)
    style = normalize(styles.float()) * styles.shape[1] ** 0.5
    return torch.cat([style, colour.repeat(1, COLOUR_REPEATS)], dim=1)


def split_condition(conditions: Tensor) -> tuple[Tensor, Tensor]:
    """Unit styles, and colours in Lab."""
    colour = conditions[:, -COLOUR_WIDTH:].unflatten(1, (COLOUR_REPEATS, 3)).mean(dim=1)
    lab = colour * torch.tensor(LAB_SPREAD) + torch.tensor(LAB_CENTRE)
    return normalize(conditions[:, :-COLOUR_WIDTH]), lab


def describe(entry: Entry) -> str:
    return colours.without_colours(f"{entry.category} {entry.caption}")


def build_space(run: Run, tiles: Tiles) -> Space:
    def build() -> dict[str, Tensor]:
        lit = np.stack(
            [preview.flat(tile.numpy() / np.float32(255)) for tile in tiles.pixels[:, 0]]
        )
        grey = torch.from_numpy(lit).mean(dim=3)[:, None]
        mean, std = grey.mean(dim=(2, 3), keepdim=True), grey.std(dim=(2, 3), keepdim=True)
        pictures = ((grey - mean) / (std + 0.03) * 0.2 + 0.5).expand(-1, 3, -1, -1)
        features = [
            embed_texts(
                run.config.conditions.text_teacher, [describe(e) for e in run.sets], run.device
            ),
            embed_images(run.config.conditions.image_teacher, pictures, run.device),
        ]
        joined = torch.cat([normalize(part - part.mean(dim=0)) for part in features], dim=1)
        basis, strengths, _ = torch.linalg.svd(joined, full_matrices=False)
        width = run.config.networks[Part.BASE_UNET]["cross_attention_dim"] - COLOUR_WIDTH
        # Half whitening: families stay together, and their members can still be told apart.
        styles = (basis * strengths.sqrt())[:, :width]
        styles = torch.nn.functional.pad(styles, (0, width - styles.shape[1]))
        rgb = tiles.pixels[:, :, ::8, ::8, COLOUR].float().mean(dim=(2, 3)) / 255
        return {
            "styles": normalize(styles),
            "colours": torch.from_numpy(colours.to_lab(rgb.numpy())),
        }

    return Space(**run.cached("space.pt", build))
