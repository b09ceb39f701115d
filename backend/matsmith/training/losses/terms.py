"""The terms that the stages minimise. Maps are B x 8 x H x W in -1..1."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from matsmith.maps.channels import COLOUR, METALLIC, NORMAL_XY, ROUGHNESS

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


def moments(ours: Tensor, theirs: Tensor) -> Tensor:
    """The distance between each feature's mean and spread, over the mean spread of theirs."""

    def both(x: Tensor) -> Tensor:
        x = x.flatten(2).mT.float()
        mean = x.mean(dim=1)
        return torch.stack([mean, ((x * x).mean(dim=1) - mean**2).clamp(min=1e-6).sqrt()])

    ours, theirs = both(ours), both(theirs)
    return ((ours - theirs).abs().mean(dim=2) / theirs[1].mean(dim=1)).mean()


def nearest(ours: Tensor, theirs: Tensor) -> Tensor:
    """The cosine distance from each place to the likest one of the other tile, both ways.

    Statistics are content with a broken joint. This asks that every place be a real one.
    """
    centre = theirs.mean(dim=(2, 3), keepdim=True) / 2  # What all places share tells none apart.
    ours, theirs = (functional.normalize((x - centre).flatten(2).mT, dim=2) for x in (ours, theirs))
    cosines = ours @ theirs.mT
    return 1 - (cosines.max(dim=1).values.float() + cosines.max(dim=2).values.float()).mean() / 2


def with_slopes(x: Tensor) -> Tensor:
    """So that a covariance also ties each place to its neighbours, and height to normals."""
    return torch.cat([x, *(x.roll(1, axis) - x.roll(-1, axis) for axis in (2, 3))], dim=1)


def covariance(ours: Tensor, theirs: Tensor, floor: float) -> Tensor:
    """How far the channels' covariance is from theirs, on axes along which theirs is 1.

    A hue that varies where the real one does not then counts for much. `floor` is the variance
    that is too small to see.
    """
    with torch.autocast(ours.device.type, enabled=False):
        centred = ((x - x.mean(dim=(2, 3), keepdim=True)).flatten(2) for x in (ours, theirs))
        ours, theirs = (x @ x.mT / x.shape[2] for x in centred)
        variances, axes = torch.linalg.eigh(theirs)
        whiten = axes / (variances[:, None] + floor).sqrt()
        return (whiten.mT @ (ours - theirs) @ whiten).norm(dim=(1, 2)).log1p().mean()


def energy(first: Tensor, second: Tensor, real: Tensor, spread: float) -> Tensor:
    """The energy score of two guesses, cell by cell: near the truth, and apart from each other.

    At a `spread` of 1 it is least for guesses that vary as the truth does. At 0 it gives a blur.
    """

    def distance(a: Tensor, b: Tensor) -> Tensor:
        return ((a - b).square().mean(dim=1) + 1e-5).sqrt().mean()

    return (distance(first, real) + distance(second, real) - spread * distance(first, second)) / 2


def rhythm(output: Tensor, real: Tensor) -> Tensor:
    """The distance between Fourier magnitudes, over the size of the real ones.

    Its square counts peaks most, and they are what keeps joints at even distances.
    """
    ours, theirs = (
        torch.fft.rfft2(x - x.mean(dim=(2, 3), keepdim=True), norm="forward").abs().flatten(1)
        for x in (output, real)
    )
    return ((ours - theirs).norm(dim=1) / (theirs.norm(dim=1) + 0.01)).mean()


def local_spectra(output: Tensor, real: Tensor) -> Tensor:
    """The distance between log power spectra of 16-pixel windows: each one's, and their mean's."""
    taper = torch.hann_window(18, periodic=False, device=real.device)[1:-1]

    def power(x: Tensor) -> Tensor:
        windows = x.unfold(2, 16, 16).unfold(3, 16, 16) * (taper[:, None] * taper)
        spectrum = torch.fft.rfft2(windows.flatten(2, 3), norm="ortho")
        return spectrum.real.square() + spectrum.imag.square() + 5e-4

    ours, theirs = power(output), power(real)
    each = (ours / theirs).log().abs().mean()
    return each / 2 + (ours.mean(dim=2) / theirs.mean(dim=2)).log().abs().mean()
