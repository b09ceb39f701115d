"""Distances on VGG-16: LPIPS with the lpips package's learned weights, and of Gram matrices."""

import hashlib
import io
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file
from torch.nn.functional import conv2d, max_pool2d, normalize

from matsmith.engine.models.teachers import imagenet
from matsmith.training.losses.vgg import WEIGHTS

BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
LEARNED_SHA256 = "a78928a0af1e5f0fcb1f3b9e8f8c3a2a5a3de244d830ad5c1feddc79b8432868"


class Lpips:
    def __init__(self, learned: Path) -> None:
        folder = snapshot_download("timm/vgg16.tv_in1k", allow_patterns=WEIGHTS)
        self.vgg = load_file(Path(folder, WEIGHTS))
        # torch reads so old a file only by running its pickle, so it has to be the known one.
        if hashlib.sha256(data := learned.read_bytes()).hexdigest() != LEARNED_SHA256:
            raise SystemExit(f"{learned} is not the lpips package's weights/v0.1/vgg.pth.")
        self.learned = torch.load(io.BytesIO(data), "cpu", weights_only=False).values()

    def features(self, pictures: torch.Tensor) -> list[torch.Tensor]:
        """For B x 3 x H x W in 0..1."""
        x, found = imagenet(pictures), []
        for block in BLOCKS:
            for number in block:
                weight, bias = (self.vgg[f"features.{number}.{n}"] for n in ("weight", "bias"))
                x = conv2d(x, weight, bias, padding=1).relu()
            found.append(x)
            x = max_pool2d(x, 2)
        return found

    def distance(self, ours: list[torch.Tensor], theirs: list[torch.Tensor]) -> float:
        layers = zip(ours, theirs, self.learned, strict=True)
        return sum(
            float(((normalize(a) - normalize(b)).square() * w).sum(dim=1).mean())
            for a, b, w in layers
        )


def gram_distance(ours: list[torch.Tensor], theirs: list[torch.Tensor]) -> float:
    """The relative error of each block's Gram matrix, over all the pictures, as a mean."""

    def gram(features: torch.Tensor) -> torch.Tensor:
        rows = features.transpose(0, 1).flatten(1)
        return rows @ rows.T

    pairs = zip(map(gram, ours), map(gram, theirs), strict=True)
    return float(torch.stack([(a - b).norm() / b.norm() for a, b in pairs]).mean())
