"""The terms that the stages minimise. Maps are B x 8 x H x W in -1..1."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from matsmith.maps.material import COLOUR, METALLIC, NORMAL_XY, ROUGHNESS

# Colour, normal X and Y, height, roughness, metallic: what the eye sees most counts most.
CHANNEL_WEIGHTS = (1.2, 1.2, 1.2, 1.3, 1.3, 0.6, 0.6, 0.6)
MIN_ROUGHNESS = 0.15  # A mirror's highlight is too narrow to give a gradient.


def kl(mean: Tensor, log_variance: Tensor) -> Tensor:
    """From a unit Gaussian, for each number of the latent."""
    return (mean.square() + log_variance.exp() - 1 - log_variance).mean() / 2


def visibility(target: Tensor) -> Tensor:
    """Weights that count each crop against its own contrast, so a faint weave matters too."""
    contrast = target[:, :5].std(dim=(2, 3)).mean(dim=1)[:, None, None, None]
    return target.new_tensor(CHANNEL_WEIGHTS)[:, None, None] * (0.15 / (contrast + 0.05)).sqrt()


def absolute(error: Tensor, weights: Tensor) -> Tensor:
    """Of each pixel, and half as much again of each 16 x 16 block's tint."""
    tint = functional.avg_pool2d(error, 16)
    return (error.abs() * weights).mean() + (tint.abs() * weights).mean() / 2


def fourier(output: Tensor, target: Tensor, weights: Tensor) -> Tensor:
    """The error of Fourier magnitudes, which keeps grain that a pixel loss averages out."""
    ours, theirs = (torch.fft.rfft2(x, norm="ortho").abs() for x in (output, target))
    return ((ours - theirs).abs() * weights).mean()


def perceptual(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> Tensor:
    """LPIPS without its learned weights: unit feature vectors' squared distance, over layers."""
    distances = [
        (functional.normalize(a.float(), eps=1e-3) - functional.normalize(b.float(), eps=1e-3))
        .square()
        .sum(dim=1)
        .mean()
        for a, b in zip(ours, theirs, strict=True)
    ]
    return torch.stack(distances).sum()


def render(maps: Tensor, light: Tensor) -> Tensor:
    """Linear radiance seen from above, under B x 3 unit directions of irradiance pi.

    Lambert, and Cook-Torrance with GGX, Smith masking and no Fresnel rise.
    """
    values = (maps * 0.5 + 0.5).clamp(1e-4, 1)
    albedo, metallic = values[:, COLOUR] ** 2.2, values[:, METALLIC, None]
    alpha2 = values[:, ROUGHNESS, None].clamp(min=MIN_ROUGHNESS) ** 4
    xy = maps[:, NORMAL_XY]
    z = (1 - xy.square().sum(dim=1, keepdim=True)).clamp(min=0.01).sqrt()
    normal = torch.cat([xy, z], dim=1)
    half = functional.normalize(light + light.new_tensor([0, 0, 1]))
    to_light, to_half = (
        (normal * way[:, :, None, None]).sum(dim=1, keepdim=True).clamp(0, 1)
        for way in (light, half)
    )
    facets = alpha2 / (to_half.square() * (alpha2 - 1) + 1).square()
    masking = math.prod(1 / (c + (alpha2 + (1 - alpha2) * c * c).sqrt()) for c in (to_light, z))
    reflectance = 0.04 + (albedo - 0.04) * metallic
    return (albedo * (1 - metallic) + reflectance * facets * masking) * to_light


def rendering(output: Tensor, target: Tensor, light: Tensor) -> Tensor:
    """In log radiance, so that highlights do not drown the rest."""
    ours, theirs = ((render(maps, light) + 0.1).log() for maps in (output, target))
    return (ours - theirs).abs().mean()


def hinge(real: Tensor, fake: Tensor) -> Tensor:
    """A critic's loss, on its scores."""
    return (1 - real.float()).relu().mean() + (1 + fake.float()).relu().mean()


def fooling(fake: Tensor) -> Tensor:
    """A generator's loss, on the critic's scores."""
    return -fake.float().mean()


@contextmanager
def frozen(critic: nn.Module) -> Iterator[None]:
    """Scores that teach the generator, and not the critic."""
    critic.requires_grad_(False)
    try:
        yield
    finally:
        critic.requires_grad_(True)


def huber(output: Tensor, target: Tensor, knee: float) -> Tensor:
    """Pseudo-Huber on each sample's root mean square error."""
    return ((output - target).square().mean(dim=(1, 2, 3)) + knee**2).sqrt().mean()


def grain(output: Tensor, real: Tensor) -> Tensor:
    """How far the strength of each band of frequencies is from that in a real tile of the set.

    Regression averages away whatever it is unsure of. This term asks for the grain back, without
    saying where it goes.
    """

    def bands(x: Tensor) -> Tensor:
        spectrum = torch.fft.fft2(x - x.mean(dim=(2, 3), keepdim=True), norm="ortho")
        power = torch.view_as_real(spectrum).square().sum(dim=-1)
        return (functional.adaptive_avg_pool2d(power, 4) + 1e-4).sqrt()

    return (bands(output) - bands(real)).abs().mean()


def histograms(ours: Tensor, theirs: Tensor) -> Tensor:
    """The distance between each feature's sorted values, over the spread of `theirs`.

    A spectrum cannot tell a joint or a vein from a ripple of the same strength. Features can.
    """
    ours, theirs = (x.float().flatten(2).contiguous().sort(dim=2).values for x in (ours, theirs))
    spread = theirs.var(dim=2, correction=0).mean(dim=1) + 1e-3
    return ((ours - theirs).square().mean(dim=(1, 2)) / spread + 1e-4).sqrt().mean()
