"""Each loss against a value worked out by hand or by another library."""

import math
from types import SimpleNamespace

import pytest
import torch
from diffusers import DDIMScheduler
from torch.distributions import Normal, kl_divergence

from matsmith.training.config import read_config
from matsmith.training.data.conditions import Encoded
from matsmith.training.data.latents import Latents
from matsmith.training.losses import terms as losses
from matsmith.training.losses.reconstruction import Reconstruction
from matsmith.training.schedule import Schedule
from matsmith.training.stages.adversarial import LatentCritic, semi_supervised
from matsmith.training.stages.encoders import distance
from matsmith.training.unets import new_unet

CPU, ONE, UP = torch.device("cpu"), torch.ones(1), torch.tensor([[0.0, 0, 1]])
PAPER = read_config("paper")


def plain(colour, roughness=1.0, metallic=0.0, x=0.0):
    values = torch.tensor([colour] * 3 + [x / 2 + 0.5, 0.5, 0.5, roughness, metallic])
    return (values * 2 - 1).view(1, 8, 1, 1).expand(1, 8, 16, 16)


def test_kl():
    mean, log_variance = torch.tensor([0.3, -2.0]), torch.tensor([0.5, -3.0])
    wanted = kl_divergence(Normal(mean, (log_variance / 2).exp()), Normal(0, 1)).mean()
    assert losses.kl(mean, log_variance) == pytest.approx(wanted)


def test_pixel_absolute_and_fourier():
    config = SimpleNamespace(
        weights=SimpleNamespace(pixel=2, absolute=0, fourier=0, rendering=0, perceptual=0),
        autoencoder=None,
    )
    terms = Reconstruction(SimpleNamespace(config=config))(plain(0.5) + 0.1, plain(0.5))
    assert terms == {"pixel": pytest.approx(2 * 0.01)}
    checks = (torch.arange(16) % 2 * 0.4 - 0.2).expand(1, 1, 16, 16)
    assert losses.absolute(checks, ONE) == pytest.approx(0.2)
    assert losses.absolute(checks + 0.2, ONE) == pytest.approx(0.2 + 0.1)
    # One coefficient of 0.2 x 16, among 16 x 9. A shift changes no magnitude.
    assert losses.fourier(checks, checks * 0, ONE) == pytest.approx(3.2 / 144)
    assert losses.fourier(checks, checks.roll(1, 3), ONE) == pytest.approx(0, abs=1e-7)


def test_perceptual():
    east, north, west = (torch.tensor(v).view(1, 2, 1, 1) for v in ([3.0, 0], [0, 5.0], [-1.0, 0]))
    assert losses.perceptual([east, east], [north, west]) == pytest.approx(2 + 4)


def test_rendering():
    # Head on, GGX gives F / (4 alpha^2) under irradiance pi, and alpha is roughness squared.
    assert losses.render(plain(1.0), UP).mean() == pytest.approx(1 + 0.04 / 4, rel=1e-3)
    metal = losses.render(plain(0.5, 0.5, 1.0), UP).mean()
    assert metal == pytest.approx(0.5**2.2 / (4 * 0.5**4), rel=1e-3)
    # At roughness 1 the facets are even, and masking is 1 / ((1 + cos) (1 + cos)).
    tilted = losses.render(plain(1.0, x=0.6), UP).mean()
    assert tilted == pytest.approx(0.8 * (1 + 0.04 / 1.8**2), rel=1e-3)
    wanted = math.log(1.11 / 0.11)
    assert losses.rendering(plain(1.0), plain(0.0), UP) == pytest.approx(wanted, rel=1e-3)


def test_hinge_and_fooling():
    real, fake = torch.tensor([2.0, 0.5, -1]), torch.tensor([-3.0, 0.25])
    assert losses.hinge(real, fake) == pytest.approx(2.5 / 3 + 1.25 / 2)
    assert losses.fooling(fake) == pytest.approx(1.375)


def test_consistency_terms():
    zero = torch.zeros(1, 1, 4, 4)
    assert losses.huber(zero + 0.3, zero, 0.4) == pytest.approx(0.5)
    stripes = torch.tensor([1.0, -1, 1, -1]).expand(1, 1, 4, 4)
    assert losses.grain(stripes, zero) == pytest.approx((4 - 0.01) / 16, rel=1e-4)
    wanted = math.sqrt(4 / (1 + 1e-3) + 1e-4)
    assert losses.histograms(-stripes + 2, stripes) == pytest.approx(wanted)


def row(*places):
    """One row of places, each given as its channels."""
    return torch.tensor(places, dtype=torch.float32).T[None, :, None]


def test_moments_and_nearest():
    # Means of 2 and 1, and spreads of 1 and 2.
    assert losses.moments(row([1], [3]), row([-1], [3])) == pytest.approx((1 + 1) / 2 / 2)
    east, north, west = [1, 0], [0, 1], [-1, 0]
    # North is like nothing of theirs, and their west is at best square to north.
    assert losses.nearest(row(east, north), row(east, west)) == pytest.approx(0.5)
    assert losses.nearest(row(west, east), row(east, west)) == pytest.approx(0)


def test_covariance_and_rhythm():
    theirs = row([2, 0], [-2, 0])
    # Variances of 4 and 0 against 4 and 1 with a covariance of 2, over axes of 5 and 1.
    wanted = math.log1p(math.sqrt(1 + 2 * 2**2 / 5))
    assert losses.covariance(row([2, 1], [-2, -1]) + 7, theirs, 1) == pytest.approx(wanted)
    assert losses.with_slopes(row([0], [1], [4]))[0, :, 0, 1].tolist() == [1, 0, -4]
    two, four = (torch.cos(torch.arange(16) * n * math.pi / 8).view(1, 1, 1, 16) for n in (2, 4))
    assert losses.rhythm(two, four) == pytest.approx(math.sqrt(0.5) / 0.51)
    assert losses.rhythm(two.roll(3, 3) + 1, two) == pytest.approx(0, abs=1e-6)


def test_local_spectra():
    noise = torch.randn(1, 1, 64, 64, generator=torch.Generator().manual_seed(0)) * 10
    assert losses.local_spectra(2 * noise, noise) == pytest.approx(1.5 * math.log(4), rel=0.01)
    assert losses.local_spectra(-noise, noise) == 0


def test_the_energy_score_prefers_guesses_that_vary_as_the_truth_does():
    assert losses.energy(row([3]), row([-1]), row([0]), 0.5) == pytest.approx(1, abs=1e-4)
    first, second, real = torch.randn(3, 1, 1, 200, 200, generator=torch.Generator().manual_seed(0))
    blurred, right, loud = (losses.energy(first * k, second * k, real, 1) for k in (0, 1, 2))
    assert right == pytest.approx(1 / math.sqrt(math.pi), abs=0.01)
    assert right < min(blurred, loud)


def test_tint_and_encoder_terms():
    latents = object.__new__(Latents)
    latents.config, latents.device, latents._to_tint = read_config("starter"), CPU, ONE[None] * 2
    error = torch.tensor([1.0, 3.0]).view(1, 1, 1, 2)
    assert latents.tint(error, error) == pytest.approx({"blotch": 0.15 * 8, "cast": 0.3 * 16})
    ours, theirs = torch.tensor([[0.0, 3] + [1] * 9]), torch.tensor([[2.0, 0] + [0.5] * 9])
    assert distance(ours, theirs) == pytest.approx({"style": 2 + 1 / 2, "colour": 0.25})


@pytest.mark.parametrize("name", ["starter", "paper"])
def test_the_schedule_agrees_with_diffusers(name):
    theirs = DDIMScheduler(**read_config(name).schedule)
    ours, now = Schedule(theirs, CPU), torch.tensor([499])
    clean, noise, guess = torch.randn(3, 1, 2, 4, 4, generator=torch.Generator().manual_seed(0))
    noisy = ours.mix(clean, noise, now)
    torch.testing.assert_close(noisy, theirs.add_noise(clean, noise, now))
    wanted = noise if name == "paper" else theirs.get_velocity(clean, noise, now)
    torch.testing.assert_close(ours.target(clean, noise, now), wanted)
    theirs.set_timesteps(50)
    stepped = theirs.step(guess, 499, noisy).prev_sample
    torch.testing.assert_close(ours.step(noisy, guess, now, now - 20), stepped)


def test_textures_weigh_015_and_are_never_real():
    schedule, now = Schedule(DDIMScheduler(**PAPER.schedule), CPU), torch.tensor([500, 500])
    clean = torch.tensor([1.0, -1.0]).view(2, 1, 1, 1).expand(2, 1, 64, 64)

    def unet(noisy, timesteps, _):  # Wrong by 1 on the material, and by 2 on the texture.
        signal, sigma = schedule.levels(timesteps)
        wrong = torch.tensor([1.0, 2.0]).view(2, 1, 1, 1)
        return SimpleNamespace(sample=(noisy - signal * clean) / sigma + wrong)

    class Critic(torch.nn.Module):
        seen = []

        def forward(self, latents, timesteps, _):
            self.seen.append((latents.mean(dim=(1, 2, 3)).sign().tolist(), timesteps.tolist()))
            return torch.full((len(latents),), 0.25)

    run = SimpleNamespace(config=PAPER)
    terms = semi_supervised(run, schedule, unet, Critic(), clean, torch.zeros(2, 1, 1), now)
    wanted = {"denoising": 1, "unlabelled": 0.15 * 4, "adversarial": -0.25, "critic": 0.75 + 1.25}
    assert terms == pytest.approx(wanted, rel=1e-4)
    assert Critic.seen == [([1, -1], [480, 480]), ([1], [480]), ([1, -1], [480, 480])]


def test_the_critic_starts_from_the_unets_encoder_and_reads_the_time():
    torch.manual_seed(0)
    unet = new_unet({"block_out_channels": (32, 32), "cross_attention_dim": 8}, 4, 8)
    for weight in unet.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    critic = LatentCritic(unet)
    copied = critic.unet.state_dict()
    assert all(torch.equal(weight, unet.state_dict()[name]) for name, weight in copied.items())
    assert not any(name.startswith("up_blocks") for name in copied)
    x, tokens = torch.randn(1, 4, 8, 8), torch.randn(1, 1, 8)
    assert not torch.equal(*(critic(x, torch.tensor([t]), tokens) for t in (10, 900)))


def test_text_is_dropped_three_times_in_four():
    torch.manual_seed(0)
    conditions = object.__new__(Encoded)
    conditions.drop_text = PAPER.conditions.drop_text
    conditions.known = {"images": torch.ones(1, 1, 1), "texts": torch.zeros(1, 1)}
    first = torch.zeros(4000, dtype=torch.long)
    assert conditions.draw(first, first).mean() == pytest.approx(0.75, abs=0.02)
