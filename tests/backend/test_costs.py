"""Pattern, Redraw and Mix on the miniature, and their passes priced at the published size."""

from collections import Counter

import numpy as np
import pytest
import torch
from diffusers import AutoencoderKL, UNet2DConditionModel
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.full_size import UNET, VAE
from benchmarks.operations import jobs
from matsmith import Engine
from matsmith.engine.models.autoencoder import Autoencoder
from matsmith.engine.models.denoiser import Denoiser

SIDE, NATIVE = 64, 512
MOST_DRAFTS = {"pattern": 2.5, "redraw": 2.5, "mix": 1.2}


def teraflop(network, *inputs):
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network(*inputs)
    return counter.get_total_flops() / 1e12


def test_each_costs_no_more_than_its_share_of_drafts(miniature, monkeypatch):
    with torch.device("meta"):
        unet, vae = UNet2DConditionModel(**UNET), AutoencoderKL(**VAE)
        latents = torch.empty(1, 18, 64, 64)
        prices = {
            "_forward": teraflop(unet, latents, torch.zeros(1), torch.empty(1, 1, 768)),
            "decode": teraflop(vae.decoder, latents),
            "encode": teraflop(vae.encoder, torch.empty(1, 9, NATIVE, NATIVE)),
        }
    engine, tiles = Engine(miniature, "cpu", decode="circular"), Counter()
    work, cells = jobs(engine, SIDE), SIDE // engine.networks.autoencoder.factor

    def count(kind, name, side):
        """In tiles, so that a margin or a batch costs what it should."""
        plain = getattr(kind, name)

        def counted(self, x, *rest):
            tiles[name] += x[:, 0].numel() / side**2
            return plain(self, x, *rest)

        monkeypatch.setattr(kind, name, counted)

    count(Denoiser, "_forward", cells)
    count(Autoencoder, "decode", cells)
    count(Autoencoder, "encode", SIDE)
    costs = {}
    for name, job in work.items():
        tiles.clear()
        made = job()
        assert made.size == (SIDE, SIDE) and np.isfinite(made.channels()).all()
        costs[name] = sum(prices[part] * number for part, number in tiles.items())
    print({name: round(cost / costs["draft"], 3) for name, cost in costs.items()})
    assert costs["draft"] == pytest.approx(5.7, rel=0.05)
    for name, most in MOST_DRAFTS.items():
        assert 1 <= costs[name] / costs["draft"] <= most, name
