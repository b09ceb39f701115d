"""How far decoded maps are from real ones, by the config's weights."""

import torch
from torch import Tensor, nn

from matsmith.training.losses import terms as losses
from matsmith.training.losses.vgg import Vgg
from matsmith.training.run import Run

# The perceptual network takes three channels: colour, relief, or height and finish.
TRIPLES = ((0, 1, 2), (3, 4, 5), (5, 6, 7))
TRIPLE_ODDS = (0.45, 0.45, 0.1)


class Reconstruction:
    def __init__(self, run: Run) -> None:
        self.weights = run.config.weights
        if self.weights.perceptual:
            self.vgg = Vgg(run, run.config.autoencoder.perceptual_blocks)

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
        return losses.perceptual(*(self.vgg(x[:, triple] * 0.5 + 0.5) for x in (output, target)))
