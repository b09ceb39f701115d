"""What the UNets learn from: encoded tiles, their conditions and the noise schedule."""

import torch
from diffusers import AutoencoderKL, DDIMScheduler
from torch import Tensor
from tqdm import tqdm

from matsmith.training.loop import Run
from matsmith.training.periodic import make_periodic
from matsmith.training.space import build_space
from matsmith.training.tiles import draw_tiles, to_network

LAST_TIMESTEP = 999


class Latents:
    def __init__(self, run: Run) -> None:
        self.device = run.device
        self.tiles = draw_tiles(run)
        self.space = build_space(run, self.tiles)
        self.values = run.cached("latents.pt", lambda: self._encode(run))["values"]
        # Zero terminal SNR, or the mean colour would leak through the noise of the first step.
        self.scheduler = DDIMScheduler(
            beta_start=0.00085,
            beta_end=0.012,
            beta_schedule="scaled_linear",
            prediction_type="v_prediction",
            rescale_betas_zero_snr=True,
            timestep_spacing="trailing",
            clip_sample=False,
        )

    @torch.no_grad()
    def _encode(self, run: Run) -> dict[str, Tensor]:
        vae = AutoencoderKL.from_pretrained(run.out / "vae")
        make_periodic(vae)
        vae.to(run.device, memory_format=torch.channels_last)
        with run.autocast():
            values = [
                torch.cat(
                    [vae.encode(to_network(t).to(run.device)).latent_dist.mean for t in s.split(2)]
                ).to("cpu", torch.float16)
                for s in tqdm(self.tiles.pixels, "latents", disable=None)
            ]
        return {"values": torch.stack(values)}

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """Clean latents, each rolled at random, and their B x 1 x width conditions."""
        sets, tiles = self.tiles.choose(count)
        shifts = torch.randint(self.values.shape[-1], (count, 2)).tolist()
        chosen = self.values[sets, tiles].float()
        rolled = [x.roll(shift, (1, 2)) for x, shift in zip(chosen, shifts, strict=True)]
        clean = torch.stack(rolled).to(self.device, memory_format=torch.channels_last)
        return clean, self.space.draw(sets, tiles)[:, None].to(self.device)

    def levels(self, timesteps: Tensor) -> tuple[Tensor, Tensor]:
        """The weights of signal and noise, shaped to multiply latents."""
        signal = self.scheduler.alphas_cumprod.to(self.device)[timesteps][:, None, None, None]
        return signal.sqrt(), (1 - signal).sqrt()
