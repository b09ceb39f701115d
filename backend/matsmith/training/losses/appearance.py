"""Whether two tiles look like one material, wherever each has its features."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from matsmith.maps.channels import COLOUR
from matsmith.training.losses import terms as losses
from matsmith.training.losses.terms import with_slopes
from matsmith.training.losses.vgg import Vgg
from matsmith.training.run import Run

BLOCKS = 4
SKY = 0.35
MAP_FLOOR = 2e-4  # About two levels of 255, squared, in maps that span 2.


class Appearance:
    def __init__(self, run: Run) -> None:
        self.weights, self.vgg = run.config.weights, Vgg(run, BLOCKS)

    def __call__(self, output: Tensor, real: Tensor) -> dict[str, Tensor]:
        """For B x 8 x H x W maps in -1..1."""
        light = torch.cat([torch.randn(len(real), 2) * 0.6, torch.full((len(real), 1), 0.7)], dim=1)
        shift = torch.randint(2 ** (BLOCKS - 1), (2,)).tolist()
        lit = [_picture(maps, normalize(light).to(real.device)) for maps in (output, real)]
        # A faint vein is to count nearly as much as a joint.
        gain = (0.12 / (lit[1].std(dim=(2, 3)).mean(dim=1) + 0.02)).view(-1, 1, 1, 1) ** 0.7
        # Off the latent's grid, or VGG's own would teach a pattern that is locked to it.
        lit = [x.roll(shift, (2, 3)) for x in lit]
        ours, theirs = (
            self.vgg((x - x.mean(dim=(2, 3), keepdim=True)) * gain + 0.5)[1:] for x in lit
        )
        terms = {
            "moments": [*map(losses.moments, ours, theirs, strict=True)],
            "nearest": [*map(losses.nearest, ours[1:], theirs[1:], strict=True)],
            "covariance": [losses.covariance(with_slopes(output), with_slopes(real), MAP_FLOOR)],
            "rhythm": [losses.rhythm(*lit)],
        }
        return {
            name: getattr(self.weights, name) * torch.stack(parts).mean()
            for name, parts in terms.items()
        }


def _picture(maps: Tensor, light: Tensor) -> Tensor:
    albedo = (maps[:, COLOUR] * 0.5 + 0.5).clamp(1e-4, 1) ** 2.2
    return (losses.render(maps, light) + SKY * albedo + 1e-3) ** (1 / 2.2)
