"""Measures on feature vectors and on maps."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from matsmith.maps.channels import COLOUR, HEIGHT, METALLIC, NORMAL_XY, ROUGHNESS
from matsmith.maps.surface import Map

RIDGE = 0.1
MAP_CHANNELS: dict[str, slice | int] = {
    "base colour": COLOUR,
    "normal": NORMAL_XY,
    "height": HEIGHT,
    "roughness": ROUGHNESS,
    "metallic": METALLIC,
}


def rmse(made: Map, real: Map) -> list[float]:
    """For each map of H x W x 8 channels in 0..1. The normal's is over X and Y."""
    return [float(np.sqrt(np.square(made - real)[..., c].mean())) for c in MAP_CHANNELS.values()]


class Classifier:
    """Ridge regression onto the categories, each of which counts equally."""

    def __init__(self, features: Tensor, labels: Sequence[str]) -> None:
        self.names, self.mean = sorted(set(labels)), features.mean(dim=0)
        targets = torch.tensor([[float(label == name) for name in self.names] for label in labels])
        weights = (targets / targets.sum(dim=0)).sum(dim=1, keepdim=True)
        centred, weights = features - self.mean, weights / weights.mean()
        gram = centred.T @ (centred * weights) + RIDGE * len(labels) / 100 * torch.eye(
            len(self.mean)
        )
        self.weights = torch.linalg.solve(gram, centred.T @ (targets * weights))

    def predict(self, features: Tensor) -> list[str]:
        return [self.names[n] for n in ((features - self.mean) @ self.weights).argmax(dim=1)]

    def accuracy(self, features: Tensor, labels: Sequence[str]) -> float:
        return float(np.mean([a == b for a, b in zip(self.predict(features), labels, strict=True)]))


def diversity(features: Tensor) -> float:
    """The mean cosine distance between different unit vectors."""
    count = len(features)
    return 1 - float(((features @ features.T).sum() - count) / (count * (count - 1)))


def clip_score(images: Tensor, texts: Tensor) -> float:
    """100 times the cosine of each picture and its prompt, floored at 0."""
    return float((torch.cosine_similarity(images, texts) * 100).clamp(min=0).mean())


def ranked_first(images: Tensor, texts: Tensor) -> int:
    """How many pictures are nearest to the text of their own row."""
    nearest = torch.cosine_similarity(images[:, None], texts[None], dim=2).argmax(dim=1).cpu()
    return int((nearest == torch.arange(len(images))).sum())


def clip_iqa(images: Tensor, good: Tensor, bad: Tensor) -> float:
    """The probability that CLIP gives the good description against the bad."""
    logits = torch.stack([torch.cosine_similarity(images, x[None]) * 100 for x in (good, bad)])
    return float(logits.softmax(dim=0)[0].mean())
