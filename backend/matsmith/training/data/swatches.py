"""What the detail network learns from: scans shrunk four times, beside all that this loses."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from matsmith.engine.refining.features import DRAWN, blur, enlarge, features, rms, to_planes
from matsmith.engine.refining.network import FACTOR
from matsmith.maps.channels import HEIGHT, NORMAL_XY
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map

# Degrees, whether the input is soft, whether an autoencoder made it so, and how often it is drawn.
VIEWS = (
    (0, False, False, 0.75),
    (30, False, False, 0.25),
    (0, True, False, 0.3),
    (0, True, True, 0.45),
    (40, True, True, 0.25),
)
TURNED_SIDE = 512
SIDE_STEP = 128  # Leaves a whole number of an autoencoder's cells, and room for a crop.
DRIFT_BLUR = 2.5  # An autoencoder's errors that are wider than this are not for detail to mend.


@dataclass(frozen=True)
class View:
    inputs: Tensor
    missing: Tensor
    """The seven drawn channels, four times as large."""
    scales: Tensor
    """The contrast of the input, and the RMS of what is missing, in all eight channels."""


def make_views(channels: Map, round_trip: Callable[[Map], Map]) -> dict[str, Tensor]:
    """The tensors of each of `VIEWS`, for H x W x 8 channels whose sides divide by `SIDE_STEP`."""
    tensors = {}
    for number, (degrees, soft, encoded, _) in enumerate(VIEWS):
        real = _turned(channels, degrees) if degrees else channels
        small = resize(real, real.shape[1] // FACTOR, real.shape[0] // FACTOR)
        planes = _planes(small)
        if encoded:
            decoded = _planes(round_trip(small))
            planes = decoded - blur(decoded - planes, DRIFT_BLUR)
        given = features(planes, soft=soft)
        missing = _planes(real) - enlarge(pad(given.base, (2,) * 4, "circular"), FACTOR)
        missing[NORMAL_XY], missing[HEIGHT] = _integrable(missing[NORMAL_XY]), 0
        tensors[f"inputs{number}"] = given.inputs.half()
        tensors[f"missing{number}"] = missing[DRAWN].half()
        tensors[f"scales{number}"] = torch.stack([given.contrast, rms(missing)])
    return tensors


class Swatch:
    def __init__(self, tensors: dict[str, Tensor]) -> None:
        self.views = [
            View(*(tensors[f"{name}{number}"] for name in ("inputs", "missing", "scales")))
            for number in range(len(VIEWS))
        ]

    def scales(self, *, soft: bool) -> Tensor:
        """Those of its first view of that kind."""
        return next(v.scales for v, kind in zip(self.views, VIEWS, strict=True) if kind[1] == soft)

    def crop(self, side: int, *, soft: bool) -> View:
        """Of `side` input pixels, flipped and turned at random."""
        odds = torch.tensor([odds * (is_soft == soft) for _, is_soft, _, odds in VIEWS])
        view = self.views[int(torch.multinomial(odds, 1))]
        top, left = (int(torch.randint(n - side + 1, ())) for n in view.inputs.shape[1:])
        inputs, missing = (
            x[:, n * top : n * (top + side), n * left : n * (left + side)].float()
            for x, n in ((view.inputs, 1), (view.missing, FACTOR))
        )
        across, down, transposed = (torch.rand(3) < 0.5).tolist()
        x, y = NORMAL_XY.start, NORMAL_XY.start + 1
        for wanted, axis, normal in ((across, 2, x), (down, 1, y)):
            if wanted:
                inputs, missing = inputs.flip(axis), missing.flip(axis)
                inputs[[normal, -1]] *= -1
                missing[normal] *= -1
        if transposed:  # Rows run down and Y up, so the normals swap and change sign.
            inputs, missing = inputs.mT, missing.mT
            for planes in (inputs, missing):
                planes[[x, y]] = -planes[[y, x]]
            inputs[-2] *= -1
        return View(inputs, missing, view.scales)


def _planes(channels: Map) -> Tensor:
    return to_planes(torch.from_numpy(channels).permute(2, 0, 1))


def _integrable(normals: Tensor) -> Tensor:
    """The part that is the slope of some relief. The rest is compression noise."""
    down = torch.fft.fftfreq(normals.shape[1])[:, None] * math.pi
    across = torch.fft.fftfreq(normals.shape[2]) * math.pi
    way = torch.stack([-across.sin() * down.cos(), across.cos() * down.sin()])
    along = (torch.fft.fft2(normals) * way).sum(dim=0) / (way.square().sum(dim=0) + 1e-4)
    return torch.fft.ifft2(along * way).real


def _turned(channels: Map, degrees: float) -> Map:
    """A window on the scan turned anticlockwise, with its normals."""
    matrix = cv2.getRotationMatrix2D((0, 0), degrees, 1)
    size = (min(TURNED_SIDE, *channels.shape[:2]),) * 2
    warp = partial(cv2.warpAffine, flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_WRAP)
    turned = np.dstack([warp(plane.copy(), matrix, size) for plane in np.moveaxis(channels, 2, 0)])
    turned[..., NORMAL_XY] = (turned[..., NORMAL_XY] - 0.5) @ matrix[:, :2] + 0.5
    return turned.clip(0, 1).astype(np.float32)
