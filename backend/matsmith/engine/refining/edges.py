"""Warp sharpening, for the edges that a draft draws several pixels wide.

Each pixel is read from a little further off the nearest edge. Every map moves alike and takes no
new value, so the edge gets no halo and no fringe.
"""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from matsmith.engine.refining.features import blur, enlarge, window
from matsmith.maps.channels import HEIGHT

# In the input's pixels: the width of the edges that are sought, and how far a pixel may move.
WIDTH, REACH = 1.0, 1.5
RIM = 2
PULL = 12.0  # About how many times narrower an edge of that width becomes.
FAINT = 0.015  # A step in the planes' units, below which an edge is left soft.


def pull_of(planes: Tensor) -> Tensor:
    """X and Y towards the middle of the nearest edge in colour or normals, growing away from it."""
    steepness = _differences(blur(planes[:HEIGHT], WIDTH / 2)).square_().sum(dim=(0, 1)).sqrt_()
    ridge = blur(steepness[None], WIDTH)[0]
    # Across a Gaussian ridge, the slope of its logarithm is in proportion to the distance.
    return _differences(ridge) * (PULL * WIDTH**2 * ridge / (ridge.square() + FAINT**2))


def enlarge_crisply(
    planes: Tensor, pull: Tensor, columns: range, rows: range, factor: int
) -> Tensor:
    """One tile. The height is only enlarged, as crisper normals have the same slopes on average."""
    smooth = enlarge(window(planes, columns, rows, 2 + RIM), factor)
    towards = enlarge(window(pull, columns, rows, 2), factor)
    towards *= towards.square().sum(dim=0).div_(REACH**2).add_(1).rsqrt_().mul_(factor)
    rim, (height, width) = RIM * factor, towards.shape[1:]
    x = (torch.arange(width).to(pull) + (rim + 0.5) - towards[0]) / (width / 2 + rim)
    y = (torch.arange(height).to(pull)[:, None] + (rim + 0.5) - towards[1]) / (height / 2 + rim)
    tile = grid_sample(smooth[None], torch.stack([x, y], dim=2)[None] - 1, align_corners=False)[0]
    tile[HEIGHT] = smooth[HEIGHT, rim:-rim, rim:-rim]
    return tile


def _differences(planes: Tensor) -> Tensor:
    """To the right and downwards."""
    return torch.stack([planes.roll(-1, axis) - planes.roll(1, axis) for axis in (-1, -2)]) / 2
