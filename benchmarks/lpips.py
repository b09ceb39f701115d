"""LPIPS on VGG-16 (Zhang et al., 2018), with the learned weights from the lpips package."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn.functional import conv2d, max_pool2d, normalize

from matsmith.engine.models.teachers import imagenet

BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))


class Lpips:
    def __init__(self, learned: Path) -> None:
        self.vgg = load_file(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"))
        self.learned = torch.load(learned, map_location="cpu", weights_only=True).values()

    def features(self, pictures: torch.Tensor) -> list[torch.Tensor]:
        """For B x 3 x H x W in 0..1."""
        x, found = imagenet(pictures), []
        for block in BLOCKS:
            for number in block:
                weight, bias = (self.vgg[f"features.{number}.{n}"] for n in ("weight", "bias"))
                x = conv2d(x, weight, bias, padding=1).relu()
            found.append(normalize(x))
            x = max_pool2d(x, 2)
        return found

    def distance(self, ours: list[torch.Tensor], theirs: list[torch.Tensor]) -> float:
        layers = zip(ours, theirs, self.learned, strict=True)
        return sum(float(((a - b).square() * w).sum(dim=1).mean()) for a, b, w in layers)
