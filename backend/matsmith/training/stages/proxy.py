"""A stand-in for the decoder, cheap enough to put whole tiles through at every step."""

import torch
from torch import Tensor, nn

from matsmith.maps.channels import CHANNELS
from matsmith.training.config import Stage
from matsmith.training.data.latents import Latents
from matsmith.training.data.tiles import to_network
from matsmith.training.loop import fit
from matsmith.training.periodic import make_periodic
from matsmith.training.run import Run

WIDTH, BATCH, RATE = 128, 4, 1.5e-3


def fit_proxy(run: Run, latents: Latents) -> nn.Module:
    """Three layers, frozen, from latents to the maps at half their size."""
    channels, cells = latents.values.shape[2:4]
    factor = run.config.size // cells // 2
    torch.manual_seed(run.config.seed)
    proxy = nn.Sequential(
        nn.Conv2d(channels, WIDTH, 3, padding=1),
        nn.SiLU(),
        nn.Conv2d(WIDTH, WIDTH, 1),
        nn.SiLU(),
        nn.Conv2d(WIDTH, CHANNELS * factor**2, 3, padding=1),
        nn.PixelShuffle(factor),
    )
    make_periodic(proxy)

    def loss(batch: int, _: float) -> dict[str, Tensor]:
        chosen = latents.tiles.choose(batch)
        real = nn.functional.avg_pool2d(to_network(latents.tiles.pixels[chosen].to(run.device)), 2)
        made = proxy(latents.values[chosen].to(run.device, torch.float32))
        return {"absolute": (made.float() - real).abs().mean()}

    fit(run, "proxy", proxy, loss, Stage(run.config.polish.proxy_steps, BATCH, RATE))
    return proxy.requires_grad_(False)
