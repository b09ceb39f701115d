"""Shrinks held-out sets and refines them back with the starter: `python -m benchmarks.detail`."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel

from benchmarks.lpips import Lpips
from matsmith import Engine, Material
from matsmith.contract.recipe import DEFAULT_DETAIL
from matsmith.engine.models.teachers import imagenet
from matsmith.evaluation.likeness import JUDGE
from matsmith.evaluation.spectra import spectrum_gap
from matsmith.maps import preview
from matsmith.maps.channels import COLOUR, NORMAL_XY
from matsmith.maps.io.library import list_sets, split
from matsmith.maps.resizing import resample, resize
from matsmith.maps.sheets import contact_sheet
from matsmith.maps.surface import Map

RATIO, CROP, RIM = 4, 168, 8


def lanczos(draft: Map) -> Map:
    rim, side = RIM * RATIO, len(draft) * RATIO
    padded = np.pad(draft, ((RIM, RIM), (RIM, RIM), (0, 0)), mode="wrap")
    planes = (Image.fromarray(np.ascontiguousarray(p)) for p in np.moveaxis(padded, 2, 0))
    large = np.dstack(
        [np.asarray(p.resize((side + 2 * rim,) * 2, Image.Resampling.LANCZOS)) for p in planes]
    )
    return large[rim:-rim, rim:-rim].clip(0, 1)


def with_matched_noise(smooth: Map, real: Map, small: int) -> Map:
    """Fine noise with the covariance of what the resize lost, which only the original can tell."""
    noise = np.random.default_rng(0).standard_normal(smooth.shape, np.float32)
    for plane in np.moveaxis(noise, 2, 0):
        plane -= resample(resample(plane, small, small), *plane.shape)
    variances, axes = np.linalg.eigh(np.cov((real - smooth).reshape(-1, real.shape[2]).T))
    mixing = (axes * np.sqrt(variances.clip(0))).astype(np.float32)
    return (smooth + noise / noise.std() @ mixing.T).clip(0, 1)


def crops(channels: Map) -> list[Map]:
    starts = [n * len(channels) // 1024 for n in (100, 600)]
    corners = [(top, left) for top in starts for left in starts]
    return [preview.flat(channels[y : y + CROP, x : x + CROP]) for y, x in corners]


def batch(pictures: list[Map]) -> torch.Tensor:
    return torch.tensor(np.stack(pictures)).permute(0, 3, 1, 2)


def lpips_of_sets(learned: Path, pictures: dict[str, list[Map]]) -> dict[str, torch.Tensor]:
    lpips, found = Lpips(learned), defaultdict(list)
    for first in range(0, len(pictures["Original"]), 4):
        each = {n: lpips.features(batch(lit[first : first + 4])) for n, lit in pictures.items()}
        for name, features in each.items():
            found[name].append(lpips.distance(features, each["Original"]))
    return {name: torch.tensor([row]) for name, row in found.items()}


@torch.no_grad()
def activations(pictures: list[Map]) -> torch.Tensor:
    """DINOv2's tokens after each quarter of its depth: layers x pictures x tokens x width."""
    images = imagenet(batch(pictures))
    output = AutoModel.from_pretrained(JUDGE)(images, output_hidden_states=True)
    return torch.stack([*output.hidden_states[3:-1:3], output.last_hidden_state])


def distances(ours: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
    """For each set: place by place over the layers, as LPIPS does, and of the summary token."""
    apart = 1 - torch.cosine_similarity(ours, real, dim=3)
    both = torch.stack([apart[:, :, 1:].mean(dim=(0, 2)), apart[-1, :, 0]])
    return both.unflatten(1, (-1, 4)).mean(dim=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("materials", type=Path, help="a folder with 512/, 1024/ and index.csv")
    parser.add_argument("--detail", type=float, nargs="+", default=[DEFAULT_DETAIL])
    parser.add_argument("--side", type=int, choices=[512, 1024], default=1024)
    parser.add_argument("--lpips", type=Path, help="weights/v0.1/vgg.pth of the lpips package")
    parser.add_argument("--sheet", type=Path, help="save crops side by side")
    options = parser.parse_args()
    engine = Engine("starter")
    side, small = options.side, options.side // RATIO
    _, held_out = split(list_sets(options.materials / "512", options.materials / "index.csv"))
    gaps: dict[str, list[list[float]]] = defaultdict(list)
    pictures: dict[str, list[Map]] = defaultdict(list)
    cells = []
    for entry in (entry for entry in held_out if entry.large or side == 512):
        real = Material.load(options.materials / str(side) / entry.name).channels()
        draft = Material.from_channels(resize(real, small, small))
        smooth = lanczos(draft.channels())
        results = {"Lanczos": smooth, "Lanczos + noise": with_matched_noise(smooth, real, small)}
        for detail in options.detail:
            refined = engine.refine(draft, side, detail=detail, prompt=entry.caption)
            results[f"Detail {detail}"] = refined.channels()
        for name, channels in (results | {"Original": real}).items():
            parts = (COLOUR, NORMAL_XY)
            gaps[name].append(
                [spectrum_gap(channels[..., p], real[..., p], small // 2) for p in parts]
            )
            pictures[name] += crops(channels)
            cells.append((name, preview.flat(channels[:256, :256])))
    layers = {name: activations(lit) for name, lit in pictures.items()}
    real_layers = layers.pop("Original")
    measured = {name: distances(found, real_layers) for name, found in layers.items()}
    if options.lpips:
        more = lpips_of_sets(options.lpips, pictures)
        measured = {name: torch.cat([rows, more[name]]) for name, rows in measured.items()}
    plain = torch.minimum(measured["Lanczos"], measured["Lanczos + noise"])
    heading = "| Method | Colour, dB | Normal, dB | By place (sets won) | Summary |"
    print(heading + " LPIPS |" * bool(options.lpips))
    for name, both in measured.items():
        colour, normal = np.mean(gaps[name], axis=0)
        wins = (both < plain).sum(dim=1)
        judged = " | ".join(f"{row.mean():.3f} ({n})" for row, n in zip(both, wins, strict=True))
        print(f"| {name} | {colour:.1f} | {normal:.1f} | {judged} |")
    if options.sheet:
        contact_sheet(cells, len(gaps)).save(options.sheet, quality=88)


if __name__ == "__main__":
    main()
