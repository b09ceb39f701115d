"""Noise in place of a network, which every test of that network's work has to tell from it."""

import torch

from matsmith.engine import drafting
from matsmith.engine.models.denoiser import Denoiser


def noise_like(latents, *_):
    return torch.randn_like(latents)


def noise_for_the_unet(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(Denoiser, "_forward", lambda _, *inputs: noise_like(*inputs))


def noise_for_redrawing(monkeypatch):
    """Only in a pass that starts from pixels, so that an operation still has a true exemplar."""
    torch.manual_seed(0)
    denoise = drafting.denoise

    def replaced(predict, *rest, start, **more):
        return denoise(noise_like if start else predict, *rest, start=start, **more)

    monkeypatch.setattr(drafting, "denoise", replaced)


def untouched_sketch(monkeypatch):
    """A pass that starts from pixels gives them back."""
    channels = drafting.Drafter.channels

    def replaced(drafter, recipe, seeds, plan, **more):
        return plan.start or channels(drafter, recipe, seeds, plan, **more)

    monkeypatch.setattr(drafting.Drafter, "channels", replaced)
