"""The network by which losses compare pictures."""

from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from safetensors import safe_open
from torch import Tensor
from torch.nn.functional import avg_pool2d, conv2d

from matsmith.engine.models.teachers import imagenet
from matsmith.training.run import Run

WEIGHTS = "model.safetensors"
# VGG-16's convolutions, by their numbers in torchvision's and timm's weights.
CONVOLUTIONS = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24)
BLOCK_STARTS = (0, 5, 10, 17, 24)
# Averaging gives smoother gradients than the maximum that VGG was trained with, but less signal.
POOLING_GAIN = 1.3


class Vgg:
    def __init__(self, run: Run, blocks: int) -> None:
        name = run.config.perceptual_network
        folder = name if Path(name).is_dir() else snapshot_download(name, allow_patterns=WEIGHTS)
        self.layers: dict[int, tuple[Tensor, Tensor]] = {}
        with safe_open(Path(folder, WEIGHTS), "pt") as file:
            for number in (n for n in CONVOLUTIONS if n <= BLOCK_STARTS[blocks - 1]):
                weight, bias = (
                    file.get_tensor(f"features.{number}.{kind}").to(run.device)
                    for kind in ("weight", "bias")
                )
                self.layers[number] = weight.contiguous(memory_format=torch.channels_last), bias

    def __call__(self, pictures: Tensor) -> list[Tensor]:
        """The first features of each block, for B x 3 x H x W pictures in 0..1."""
        x, found = imagenet(pictures).contiguous(memory_format=torch.channels_last), []
        for number, (weight, bias) in self.layers.items():
            if number in BLOCK_STARTS[1:]:
                x = avg_pool2d(x, 2) * POOLING_GAIN
            x = conv2d(x, weight, bias, padding=1).relu_()
            if number in BLOCK_STARTS:
                found.append(x)
        return found
