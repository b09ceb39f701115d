"""A rough picture of a draft that is still being made, without the decoder.

A cell's colour is nearly linear in its latent. The line is fitted after a checkpoint's first draft.
"""

import base64

import torch
from torch import Tensor
from torch.nn import functional

from matsmith.contract.models import Model
from matsmith.contract.progress import PREVIEW_SIDE
from matsmith.engine import probe_cache
from matsmith.engine.models.autoencoder import Autoencoder
from matsmith.maps.channels import COLOUR

RIDGE, SAMPLE_CELLS = 1e-2, 16


class Previews:
    def __init__(self, model: Model) -> None:
        self._key = f"colours of latents {model.revision}"
        known = probe_cache.recall(self._key)
        self._weights = None if known is None else torch.tensor(known)

    def learn(self, autoencoder: Autoencoder, decoded: Tensor) -> None:
        """From a corner of a draft under a patchwork of colours, as one draft has too few."""
        if self._weights is not None:
            return
        side, generator = SAMPLE_CELLS * autoencoder.factor, torch.Generator().manual_seed(0)
        maps = functional.interpolate(decoded[..., :side, :side], side).clamp(0, 1)
        patchwork = torch.rand(1, 3, SAMPLE_CELLS // 2, SAMPLE_CELLS // 2, generator=generator)
        texture = maps[:, COLOUR] - maps[:, COLOUR].mean(dim=(2, 3), keepdim=True)
        maps[:, COLOUR] = (texture + functional.interpolate(patchwork, side).to(maps)).clamp(0, 1)
        cells = _cells(autoencoder.encode_tile(maps, []))
        colours = functional.avg_pool2d(maps[0, COLOUR], autoencoder.factor).cpu().flatten(1)
        gram = cells.T @ cells
        gram += RIDGE * gram.diagonal().diag()
        self._weights = torch.linalg.lstsq(gram, cells.T @ colours.T).solution
        probe_cache.note(self._key, self._weights.tolist())

    def of(self, latents: Tensor) -> str:
        """Of the first in a batch, or nothing before any draft has been decoded."""
        if self._weights is None:
            return ""
        colours = (_cells(latents) @ self._weights).T.unflatten(1, latents.shape[2:])
        square = functional.interpolate(colours[None], PREVIEW_SIDE, mode="bilinear")[0]
        pixels = (square.nan_to_num().clamp(0, 1) * 255).byte().permute(1, 2, 0)
        return base64.b64encode(pixels.numpy().tobytes()).decode()


def _cells(latents: Tensor) -> Tensor:
    return functional.pad(latents[0].flatten(1).T.float().cpu(), (0, 1), value=1)
