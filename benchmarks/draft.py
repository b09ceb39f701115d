"""Times a warm 512 draft against the published method: `python -m benchmarks.draft`."""

import argparse
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.baseline import Baseline
from benchmarks.full_size import FOLDER, write_checkpoint
from matsmith import Engine, Recipe
from matsmith.engine.checkpoint import DecodePath
from matsmith.engine.devices import PRECISIONS, pick_device

DRAFT = Recipe("red brick wall", size=(512, 512), steps=4, guidance=10.0)
PATHS: tuple[DecodePath, ...] = ("circular", "margin")


def count_teraflop(baseline: Baseline) -> float:
    """The operations in one draft, from shapes alone. This takes the baseline's weights away."""
    embedding = baseline.embed(DRAFT.prompt).to("meta")
    baseline.unet.to("meta")
    baseline.vae.to("meta")
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        baseline.sample(DRAFT, embedding)
    return float(counter.get_total_flops()) / 1e12


def compare(folder: Path, device: torch.device, precision: str, rounds: int) -> None:
    baseline = Baseline(folder, "unet_lcm", device, PRECISIONS[precision])
    engine = Engine(folder, str(device), precision)

    def ours(path: DecodePath, recipe: Recipe) -> None:
        engine.drafter.decode = path
        engine.generate(recipe)

    runs: dict[str, Callable[[Recipe], object]] = {
        "published method": lambda recipe: baseline.generate(recipe)[1].cpu(),
        **{f"Matsmith, {path} decode": partial(ours, path) for path in PATHS},
    }
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for turn in range(rounds + 1):
        for number, (name, run) in enumerate(runs.items()):
            # A new prompt each time, so that no embedding comes from a cache.
            recipe = replace(DRAFT, prompt=f"{DRAFT.prompt} {turn} {number}", seed=turn)
            start = time.perf_counter()
            run(recipe)
            if turn:  # The first turn warms up.
                seconds[name].append(time.perf_counter() - start)
    if engine.networks.dtype != PRECISIONS[precision]:
        raise SystemExit(f"The engine fell back from {precision}, so the times do not compare.")
    reference = statistics.median(seconds["published method"])
    for name, times in seconds.items():
        median = statistics.median(times)
        spread = f"{min(times):.3g} to {max(times):.3g}"
        print(f"| {precision} | {name} | {median:.3g} s | {spread} | {reference / median:.2f}x |")
    print(f"The baseline counts {count_teraflop(baseline):.2f} TFLOP.", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument(
        "--precision", nargs="+", choices=list(PRECISIONS), default=["bf16", "fp32"]
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--checkpoint", type=Path, default=FOLDER)
    options = parser.parse_args()
    device = pick_device(options.device)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else str(device)
    print(f"{name}, {torch.get_num_threads()} threads, torch {torch.__version__}, random weights")
    for precision in options.precision:
        compare(write_checkpoint(options.checkpoint), device, precision, options.rounds)


if __name__ == "__main__":
    main()
