"""Shrinks held-out sets and refines them back with the starter: `python -m benchmarks.detail`."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from matsmith import Engine, Material
from matsmith.contract.recipe import DEFAULT_DETAIL
from matsmith.engine.features import embed_images
from matsmith.evaluation.spectra import spectrum_gap
from matsmith.maps import preview
from matsmith.maps.library import list_sets, split
from matsmith.maps.material import COLOUR, NORMAL_XY
from matsmith.maps.resizing import resample, resize
from matsmith.maps.sheets import contact_sheet
from matsmith.maps.surface import Map

SIDE, CROP, RIM = 1024, 168, 8


def lanczos(draft: Map) -> Map:
    rim = RIM * SIDE // len(draft)
    padded = np.pad(draft, ((RIM, RIM), (RIM, RIM), (0, 0)), mode="wrap")
    planes = (Image.fromarray(np.ascontiguousarray(p)) for p in np.moveaxis(padded, 2, 0))
    large = np.dstack(
        [np.asarray(p.resize((SIDE + 2 * rim,) * 2, Image.Resampling.LANCZOS)) for p in planes]
    )
    return large[rim:-rim, rim:-rim].clip(0, 1)


def with_matched_noise(smooth: Map, real: Map, small: int) -> Map:
    """Fine noise with the covariance of what the resize lost, which only the original can tell."""
    noise = np.random.default_rng(0).standard_normal(smooth.shape, np.float32)
    for plane in np.moveaxis(noise, 2, 0):
        plane -= resample(resample(plane, small, small), SIDE, SIDE)
    variances, axes = np.linalg.eigh(np.cov((real - smooth).reshape(-1, real.shape[2]).T))
    mixing = (axes * np.sqrt(variances.clip(0))).astype(np.float32)
    return (smooth + noise / noise.std() @ mixing.T).clip(0, 1)


def crops(channels: Map) -> list[Map]:
    corners = [(top, left) for top in (100, 600) for left in (100, 600)]
    return [preview.flat(channels[y : y + CROP, x : x + CROP]) for y, x in corners]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("materials", type=Path, help="a folder with 512/, 1024/ and index.csv")
    parser.add_argument("--detail", type=float, nargs="+", default=[DEFAULT_DETAIL])
    parser.add_argument("--sheet", type=Path, help="save crops side by side")
    options = parser.parse_args()
    engine = Engine("starter")
    small = engine.checkpoint.native_side("unet_lcm")
    _, held_out = split(list_sets(options.materials / "512", options.materials / "index.csv"))
    gaps: dict[str, list[list[float]]] = defaultdict(list)
    pictures: dict[str, list[Map]] = defaultdict(list)
    cells = []
    for entry in (entry for entry in held_out if entry.large):
        real = Material.load(options.materials / str(SIDE) / entry.folder.name).channels()
        draft = Material.from_channels(resize(real, small, small))
        smooth = lanczos(draft.channels())
        results = {"Lanczos": smooth, "Lanczos + noise": with_matched_noise(smooth, real, small)}
        for detail in options.detail:
            refined = engine.refine(draft, SIDE, detail=detail, prompt=entry.caption)
            results[f"Detail {detail}"] = refined.channels()
        for name, channels in (results | {"Original": real}).items():
            parts = (COLOUR, NORMAL_XY)
            gaps[name].append(
                [spectrum_gap(channels[..., p], real[..., p], small // 2) for p in parts]
            )
            pictures[name] += crops(channels)
            cells.append((name, preview.flat(channels[:256, :256])))
    features = {
        name: embed_images(
            "facebook/dinov2-small",
            torch.tensor(np.stack(lit)).permute(0, 3, 1, 2),
            torch.device("cpu"),
        )
        for name, lit in pictures.items()
    }
    print("| Method | Colour spectrum, dB | Normal spectrum, dB | DINOv2 distance | Sets won |")
    distances = {
        name: 1 - (found * features["Original"]).sum(dim=1).view(len(gaps[name]), -1).mean(dim=1)
        for name, found in features.items()
    }
    plain = torch.minimum(distances["Lanczos"], distances["Lanczos + noise"])
    for name in list(gaps)[:-1]:
        colour, normal = np.mean(gaps[name], axis=0)
        distance, wins = distances[name].mean(), int((distances[name] < plain).sum())
        print(f"| {name} | {colour:.1f} | {normal:.1f} | {distance:.3f} | {wins} |")
    if options.sheet:
        contact_sheet(cells, len(gaps)).save(options.sheet, quality=88)


if __name__ == "__main__":
    main()
