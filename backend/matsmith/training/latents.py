"""What the UNets learn from: encoded tiles, their conditions and the noise schedule."""

import torch
from diffusers import AutoencoderKL, DDIMScheduler
from torch import Tensor
from tqdm import tqdm

from matsmith.maps.material import COLOUR, METALLIC, ROUGHNESS
from matsmith.training import colours
from matsmith.training.loop import Run
from matsmith.training.periodic import make_periodic
from matsmith.training.space import build_space
from matsmith.training.tiles import draw_tiles, to_network

LAST_TIMESTEP = 999
# Differences that catch the eye about equally: Lab, roughness and metallic.
TINT_UNITS = (20.0, 6.0, 6.0, 0.2, 0.3)


class Latents:
    def __init__(self, run: Run) -> None:
        self.device = run.device
        self.tiles = draw_tiles(run)
        self.space = build_space(run, self.tiles)
        self.values = run.cached("latents.pt", lambda: self._encode(run))["values"]
        self._to_tint = run.cached("tint.pt", self._fit_tint)["weights"].to(run.device)
        sample = self.values[:, 0].float()
        texture = (sample - sample.mean(dim=(2, 3), keepdim=True)).transpose(0, 1).flatten(1)
        self._axes = torch.linalg.eigh(texture.cov()).eigenvectors.to(run.device)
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

    def _fit_tint(self) -> dict[str, Tensor]:
        """The linear map from a latent to its cell's colour, roughness and metallic."""
        latents = self.values[:, -1].float()
        cells = torch.nn.functional.adaptive_avg_pool2d(
            self.tiles.pixels[:, -1, ::2, ::2].permute(0, 3, 1, 2) / 255, latents.shape[2]
        ).permute(0, 2, 3, 1)
        lab = torch.from_numpy(colours.to_lab(cells[..., COLOUR].contiguous().numpy()))
        tints = torch.cat([lab, cells[..., [ROUGHNESS, METALLIC]]], dim=3).flatten(0, 2)
        inputs = latents.permute(0, 2, 3, 1).flatten(0, 2)
        solution = torch.linalg.lstsq(
            (inputs - inputs.mean(dim=0)).double(), (tints / torch.tensor(TINT_UNITS)).double()
        ).solution
        return {"weights": solution.float()}

    def tint_error(self, error: Tensor) -> tuple[Tensor, Tensor]:
        """An error in clean latents as the eye weighs it: from cell to cell, and as a whole tile's.

        Hue takes up little of the latent's variance, so a plain loss leaves blotches and casts.
        """
        with torch.autocast(self.device.type, enabled=False):
            tint = error.permute(0, 2, 3, 1) @ self._to_tint
        return tint.var(dim=(1, 2)).mean(), tint.mean(dim=(1, 2)).square().mean()

    def principal(self, latents: Tensor) -> Tensor:
        """Turned onto the axes of texture, where a faint one is not hidden behind the strong."""
        with torch.autocast(self.device.type, enabled=False):
            return torch.einsum("bchw,cd->bdhw", latents, self._axes)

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
