"""How far decoded maps are from real ones, by the config's weights."""

import torch
from torch import Tensor, nn
from transformers import AutoModelForImageClassification

from matsmith.engine.features import imagenet
from matsmith.training import losses
from matsmith.training.run import Run

# The perceptual network takes three channels: colour, relief, or height and finish.
TRIPLES = ((0, 1, 2), (3, 4, 5), (5, 6, 7))
TRIPLE_ODDS = (0.45, 0.45, 0.1)


class Reconstruction:
    def __init__(self, run: Run) -> None:
        self.weights, settings = run.config.weights, run.config.autoencoder
        if self.weights.perceptual:
            resnet = AutoModelForImageClassification.from_pretrained(
                settings.perceptual_network
            ).resnet
            layers = [resnet.embedder, *resnet.encoder.stages[: settings.perceptual_stages]]
            self.layers = nn.ModuleList(layers).requires_grad_(False).eval()
            self.layers.to(run.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __call__(self, output: Tensor, target: Tensor) -> dict[str, Tensor]:
        weights, visibility = self.weights, losses.visibility(target)
        light = torch.randn(len(target), 3)
        light[:, 2] = light[:, 2].abs() + 0.5
        light = nn.functional.normalize(light).to(target.device)
        terms = {
            "pixel": lambda: nn.functional.mse_loss(output, target),
            "absolute": lambda: losses.absolute(output - target, visibility),
            "fourier": lambda: losses.fourier(output, target, visibility),
            "rendering": lambda: losses.rendering(output, target, light),
            "perceptual": lambda: self._perceptual(output, target),
        }
        return {
            name: weight * term()
            for name, term in terms.items()
            if (weight := getattr(weights, name))
        }

    def _perceptual(self, output: Tensor, target: Tensor) -> Tensor:
        triple = list(TRIPLES[int(torch.multinomial(torch.tensor(TRIPLE_ODDS), 1))])

        def features(maps: Tensor) -> list[Tensor]:
            found = [imagenet(maps[:, triple] * 0.5 + 0.5)]
            for layer in self.layers:
                found.append(layer(found[-1]))
            return found[1:]

        return losses.perceptual(features(output), features(target))
