"""What the UNets learn from: encoded tiles and their conditions."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from matsmith.maps.channels import COLOUR, METALLIC, ROUGHNESS
from matsmith.maps.surface import Map
from matsmith.training import lineage
from matsmith.training.data import colours
from matsmith.training.data.conditions import conditions_of
from matsmith.training.data.tiles import Tiles, draw_tiles
from matsmith.training.run import Run

# Differences that catch the eye about equally: Lab, roughness and metallic.
TINT_UNITS = (20.0, 6.0, 6.0, 0.2, 0.3)
FITTED_SETS = 256
# Of the dropped conditions in a taught space, the share that loses its colour too.
BLANK_SHARE = 0.2


def encode_tiles(
    run: Run, name: str, tiles: Tiles, change: Callable[[Map], Map] = lambda tile: tile
) -> Tensor:
    """sets x tiles x channels x cells x cells, as the engine would encode them."""

    @torch.no_grad()
    def encode() -> dict[str, Tensor]:
        engine = run.engine()
        spare = engine.drafter.spare_channels()
        values = []
        for tile in tqdm(tiles.pixels.flatten(0, 1), "latents", disable=None):
            maps = torch.from_numpy(change(tile.numpy() / np.float32(255))).permute(2, 0, 1)
            latents = engine.networks.autoencoder.encode_tile(maps[None].to(run.device), spare)
            values.append(latents.to("cpu", torch.float16))
        return {"values": torch.cat(values).unflatten(0, tiles.pixels.shape[:2]).contiguous()}

    return run.cached(name, encode, lineage.LATENTS)["values"]


def rolled(latents: Tensor, device: torch.device) -> Tensor:
    shifts = torch.randint(latents.shape[-1], (len(latents), 2)).tolist()
    each = [x.roll(shift, (1, 2)) for x, shift in zip(latents.float(), shifts, strict=True)]
    return torch.stack(each).to(device, memory_format=torch.channels_last)


class Latents:
    def __init__(self, run: Run) -> None:
        self.device, self.config = run.device, run.config
        self.tiles = draw_tiles(run)
        self.conditions = conditions_of(run, self.tiles)
        self.values = encode_tiles(run, "latents.pt", self.tiles)
        self._sample = slice(None, None, -(-len(self.values) // FITTED_SETS))
        self._to_tint = run.cached("tint.pt", self._fit_tint, lineage.LATENTS)["weights"].to(
            run.device
        )
        sample = self.values[self._sample, 0].float()
        texture = (sample - sample.mean(dim=(2, 3), keepdim=True)).transpose(0, 1).flatten(1)
        self._axes = torch.linalg.eigh(texture.cov()).eigenvectors.to(run.device)

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """Clean latents, each rolled at random, and their B x 1 x width conditions."""
        sets, tiles = self.tiles.choose(count)
        clean = rolled(self.values[sets, tiles], self.device)
        return clean, self.conditions.draw(sets, tiles)[:, None].to(self.device)

    def drop(self, conditions: Tensor) -> tuple[Tensor, Tensor]:
        """Some conditions become the negative. Also returns which still tell the colour."""
        settings = self.config.conditions
        lot = torch.rand(len(conditions), 1, 1).to(self.device)
        dropped = lot < settings.drop_all
        conditions = torch.where(dropped, self.conditions.negative(conditions), conditions)
        if settings.encoders != "taught":
            return conditions, ~dropped
        kept = lot >= settings.drop_all * BLANK_SHARE  # A taught encoder's empty text is zero.
        return conditions * kept, kept

    def tint(self, local: Tensor, whole: Tensor) -> dict[str, Tensor]:
        """Errors in clean latents as the eye weighs them: from cell to cell, and a whole tile's.

        Hue takes up little of the latent's variance, so a plain loss leaves blotches and casts.
        """
        weights = self.config.weights
        terms = {
            "blotch": weights.blotch * self._tints(local).var(dim=(1, 2)).mean(),
            "cast": weights.cast * self.cast(whole),
        }
        return {name: term for name, term in terms.items() if getattr(weights, name)}

    def cast(self, error: Tensor) -> Tensor:
        return self._tints(error).mean(dim=(1, 2)).square().mean()

    def principal(self, latents: Tensor) -> Tensor:
        """Turned onto the axes of texture, where a faint one is not hidden behind the strong."""
        with torch.autocast(self.device.type, enabled=False):
            return torch.einsum("bchw,cd->bdhw", latents, self._axes)

    def _tints(self, latents: Tensor) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):
            return latents.permute(0, 2, 3, 1) @ self._to_tint

    def _fit_tint(self) -> dict[str, Tensor]:
        """The linear map from a latent to its cell's colour, roughness and metallic."""
        latents = self.values[self._sample, -1].float()
        pixels = self.tiles.pixels[self._sample, -1, ::2, ::2].permute(0, 3, 1, 2) / 255
        cells = torch.nn.functional.adaptive_avg_pool2d(pixels, latents.shape[2])
        cells = cells.permute(0, 2, 3, 1)
        lab = torch.from_numpy(colours.to_lab(cells[..., COLOUR].contiguous().numpy()))
        tints = torch.cat([lab, cells[..., [ROUGHNESS, METALLIC]]], dim=3).flatten(0, 2)
        inputs = latents.permute(0, 2, 3, 1).flatten(0, 2)
        solution = torch.linalg.lstsq(
            (inputs - inputs.mean(dim=0)).double(), (tints / torch.tensor(TINT_UNITS)).double()
        ).solution
        return {"weights": solution.float()}
