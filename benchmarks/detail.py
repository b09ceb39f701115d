"""Shrinks and softens held-out sets, and bakes them back: `python -m benchmarks.detail`."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.lpips import Lpips, gram_distance
from matsmith import Engine, Material, Recipe
from matsmith.evaluation.spectra import spectrum_gap
from matsmith.maps import preview
from matsmith.maps.channels import COLOUR, NORMAL_XY
from matsmith.maps.io.library import list_sets
from matsmith.maps.resizing import resample, resize
from matsmith.maps.surface import Map

# The detail network has seen none of their groups.
ROUGH = (
    "acg_asphalt003",
    "acg_bark007",
    "acg_bricks008",
    "acg_corrugatedsteel007b",
    "acg_ground023",
    "acg_plaster002",
    "acg_rock026",
    "acg_roofingtiles003",
    "acg_roofingtiles012a",
    "acg_snow006",
)
SMOOTH = ("acg_marble001", "acg_tiles036")
DRAFT_SIDES = (512, 256)
CROP, RIM = 192, 8
METHODS = ("Lanczos", "Lanczos + noise", "Lanczos + moved", "diffusion", "detail", "both")


def lanczos(draft: Map, side: int) -> Map:
    rim = RIM * side // len(draft)
    padded = np.pad(draft, ((RIM, RIM), (RIM, RIM), (0, 0)), mode="wrap")
    planes = (Image.fromarray(np.ascontiguousarray(p)) for p in np.moveaxis(padded, 2, 0))
    large = np.dstack(
        [np.asarray(p.resize((side + 2 * rim,) * 2, Image.Resampling.LANCZOS)) for p in planes]
    )
    return large[rim:-rim, rim:-rim].clip(0, 1)


def with_matched_noise(smooth: Map, real: Map, small: int) -> Map:
    """Fine noise with the covariance of what the resize lost, which only the original can tell."""
    noise: Map = np.random.default_rng(0).standard_normal(smooth.shape, np.float32)
    for plane in np.moveaxis(noise, 2, 0):
        plane -= resample(resample(plane, small, small), *plane.shape)
    variances, axes = np.linalg.eigh(np.cov((real - smooth).reshape(-1, real.shape[2]).T))
    mixing = (axes * np.sqrt(variances.clip(0))).astype(np.float32)
    return (smooth + noise / noise.std() @ mixing.T).clip(0, 1)


def lit_crops(channels: Map) -> torch.Tensor:
    starts = [n * len(channels) // 1024 for n in (100, 400, 700)]
    crops = [preview.flat(channels[n : n + CROP, n : n + CROP]) for n in starts]
    return torch.tensor(np.stack(crops)).permute(0, 3, 1, 2)


def enlarged(method: str, engine: Engine, draft: Map, real: Map, caption: str) -> Map:
    if method.startswith("Lanczos"):
        smooth = lanczos(draft, len(real))
        if "moved" in method:  # The true detail in the wrong place: a perfect grain that is blind.
            return (smooth + np.roll(real - smooth, (len(real) * 3 // 7,) * 2, (0, 1))).clip(0, 1)
        return with_matched_noise(smooth, real, len(draft)) if "noise" in method else smooth
    maps = Material.from_channels(draft, Recipe(caption, model=engine.checkpoint.model))
    return engine.refine(maps, len(real), refiner=method).channels()


def judge(lpips: Lpips, real: Map) -> Callable[[Map, int], list[float]]:
    theirs = lpips.features(lit_crops(real))

    def measures(made: Map, small: int) -> list[float]:
        ours = lpips.features(lit_crops(made))
        gaps = [spectrum_gap(made[..., p], real[..., p], small // 2) for p in (COLOUR, NORMAL_XY)]
        return [*gaps, gram_distance(ours, theirs), lpips.distance(ours, theirs)]

    return measures


def print_table(results: dict[str, list[float]], methods: list[str]) -> None:
    print("| Draft | Sets | Method | Colour, dB | Normal, dB | Gram | Of Lanczos's | LPIPS |")
    for small in DRAFT_SIDES:
        for label, names in (("all", ROUGH + SMOOTH), *((name, (name,)) for name in SMOOTH)):
            means = {
                m: np.mean([results[f"{n} {small} {m}"] for n in names], axis=0) for m in methods
            }
            for method, (colour, normal, gram, lpips) in means.items():
                share = gram / means["Lanczos"][2]
                figures = f"{colour:.1f} | {normal:.1f} | {gram:.3f} | {share:.2f} | {lpips:.3f}"
                print(f"| {small} | {label} | {method} | {figures} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("materials", type=Path, help="a folder of sets, with its index.csv")
    parser.add_argument("lpips", type=Path, help="weights/v0.1/vgg.pth of the lpips package")
    parser.add_argument("results", type=Path, help="a JSON file; what is in it is not run again")
    parser.add_argument("--methods", nargs="+", choices=METHODS[1:], default=METHODS[1:])
    options = parser.parse_args()
    engine, lpips, methods = Engine("starter"), Lpips(options.lpips), [METHODS[0], *options.methods]
    sets = {e.name: e for e in list_sets(options.materials, options.materials / "index.csv")}
    results = json.loads(options.results.read_bytes()) if options.results.exists() else {}
    for name in ROUGH + SMOOTH:
        real = Material.load(sets[name].folder).channels()
        measures = judge(lpips, real)
        for small in DRAFT_SIDES:
            draft = engine.drafter.round_trip(resize(real, small, small))
            for method in (m for m in methods if f"{name} {small} {m}" not in results):
                made = enlarged(method, engine, draft, real, sets[name].caption)
                results[f"{name} {small} {method}"] = measures(made, small)
                options.results.write_text(json.dumps(results))
    print_table(results, methods)


if __name__ == "__main__":
    main()
