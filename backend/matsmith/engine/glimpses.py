"""A rough picture of a draft that is still being made, without the decoder.

A cell's colour is nearly linear in its latent. The line is fitted on a checkpoint's first draft.
"""

import base64

import torch
from torch import Tensor
from torch.nn import functional

from matsmith.contract.progress import GLIMPSE_SIDE
from matsmith.engine import findings
from matsmith.maps.material import COLOUR

RIDGE = 1e-3


class Glimpses:
    def __init__(self, revision: str) -> None:
        self._key = f"glimpse {revision}"
        known = findings.recall(self._key)
        self._weights = None if known is None else torch.tensor(known)

    def learn(self, latents: Tensor, decoded: Tensor) -> None:
        if self._weights is None:
            cells, (rows, columns) = _cells(latents), latents.shape[2:]
            colours = functional.adaptive_avg_pool2d(decoded[0, COLOUR], (rows, columns)).cpu()
            gram = cells.T @ cells + RIDGE * len(cells) * torch.eye(cells.shape[1])
            self._weights = torch.linalg.solve(gram, cells.T @ colours.flatten(1).T)
            findings.note(self._key, self._weights.tolist())

    def of(self, latents: Tensor) -> str:
        """Of the first in a batch, or nothing before any draft has been decoded."""
        if self._weights is None:
            return ""
        colours = (_cells(latents) @ self._weights).T.unflatten(1, latents.shape[2:])
        square = functional.interpolate(colours[None], GLIMPSE_SIDE, mode="bilinear")[0]
        pixels = (square.nan_to_num().clamp(0, 1) * 255).byte().permute(1, 2, 0)
        return base64.b64encode(pixels.numpy().tobytes()).decode()


def _cells(latents: Tensor) -> Tensor:
    return functional.pad(latents[0].flatten(1).T.float().cpu(), (0, 1), value=1)
