"""Matsmith against the published method, in turns: `python -m benchmarks.speed`.

It uses the published architecture with random weights, on the best device there is.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.baseline import Baseline
from benchmarks.full_size import FOLDER, write_checkpoint
from matsmith import Engine, Recipe
from matsmith.contract.models import Part
from matsmith.engine.devices import (
    PRECISIONS,
    convolution_rate,
    name_of,
    pick_device,
    pick_precision,
)
from matsmith.engine.layers import kernels
from matsmith.engine.models.description import DecodePath

DRAFT = Recipe("red brick wall", size=(512, 512), steps=4, guidance=10.0)
PATHS: tuple[DecodePath, ...] = ("circular", "margin")
CASES = ("draft", "variants", "1024", "4096", "default", "compiled", "start")

Run = Callable[[Recipe], object]


def count_teraflop(baseline: Baseline) -> float:
    """The operations in one draft, from shapes alone. This takes the baseline's weights away."""
    embedding = baseline.embed(DRAFT.prompt).to("meta")
    baseline.unet.to("meta")
    baseline.vae.to("meta")
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        baseline.sample(DRAFT, embedding)
    return float(counter.get_total_flops()) / 1e12


@contextmanager
def counting() -> Iterator[list[int]]:
    """The operations in our own products and convolutions, which are nearly all of ours."""
    counts: list[int] = []
    kinds: tuple[Any, ...] = (kernels.Linear, kernels.Convolution)
    plain = [kind.forward for kind in kinds]

    def counted(forward: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
        def run(layer: Any, x: torch.Tensor) -> torch.Tensor:
            result = forward(layer, x)
            counts.append(2 * result.numel() * layer.weight.shape[1:].numel())
            return result

        return run

    def attend(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
        before, result = len(counts), attention(query, key, value)
        counts[before:] = [4 * query.numel() * key.shape[2]]
        return result

    attention, kernels.attend = kernels.attend, attend
    for kind, forward in zip(kinds, plain, strict=True):
        kind.forward = counted(forward)
    try:
        yield counts
    finally:
        kernels.attend = attention
        for kind, forward in zip(kinds, plain, strict=True):
            kind.forward = forward


class Race:
    def __init__(self, folder: Path, device: torch.device, precision: str) -> None:
        self.precision, self.prompts = precision, 0
        self.baseline = Baseline(folder, Part.LCM_UNET, device, PRECISIONS[precision])
        self.engine = Engine(folder, str(device), precision, decode="circular")
        self.rate = max(convolution_rate(device, PRECISIONS[precision]) for _ in range(5))
        self.baseline.generate(DRAFT)
        self.teraflop: dict[str, float] = {}
        for path in PATHS:  # These also warm it up.
            self.engine.drafter.decode = path
            with counting() as counts:
                self.draft = self.engine.generate(DRAFT)
            self.teraflop[path] = sum(counts) / 1e12
            if replayed := self.engine.networks._denoisers[Part.LCM_UNET].replayed:
                replayed.ready = path == PATHS[-1]  # A replay would hide its operations.
        self.engine.drafter.spare_channels()
        print(f"{precision}: {self.rate / 1e12:.2f} TFLOP/s in the best convolution")

    def drafts(self, name: str, count: int, rounds: int) -> None:
        def ours(path: DecodePath, recipe: Recipe) -> None:
            self.engine.drafter.decode = path
            list(self.engine.variants(recipe, count))

        def theirs(recipe: Recipe) -> None:
            # On a CPU a batch is slower than its members in turn, so the baseline gets those.
            together = 1 if self.baseline.device.type == "cpu" else count
            for _ in range(count // together):
                self.baseline.generate(recipe, count=together)[1].cpu()

        floors = {str(path): self.teraflop[path] * 1e12 * count / self.rate for path in PATHS}
        self.run(name, theirs, {path: partial(ours, path) for path in PATHS}, rounds, floors)

    def bake(self, side: int, rounds: int) -> None:
        maps, floors = torch.from_numpy(self.draft.channels()).permute(2, 0, 1), {}

        def ours(recipe: Recipe) -> None:
            with counting() as counts:
                self.engine.refine(
                    self.draft, side, detail=0.5, prompt=recipe.prompt, refiner="diffusion"
                )
            floors["either"] = sum(counts) / self.rate

        def theirs(recipe: Recipe) -> None:
            self.baseline.refine(recipe, maps, side).cpu()

        self.run(f"{side} bake", theirs, {"either": ours}, rounds, floors)

    def default_bake(self, side: int, timed_side: int) -> None:
        """Another method than the paper's, whose patches cost the same each and can be counted."""
        maps = torch.from_numpy(self.draft.channels()).permute(2, 0, 1)
        start = time.perf_counter()
        self.baseline.refine(DRAFT, maps, timed_side).cpu()
        middle = time.perf_counter()
        self.engine.refine(self.draft, side)
        theirs, ours = (middle - start) * (side / timed_side) ** 2, time.perf_counter() - middle
        case = f"{side} default bake, the paper's timed at {timed_side}"
        times = f"{theirs:.4g} s | {ours:.3g} s | {theirs / ours:.1f}x"
        print(f"| {case} | {self.precision} | | {times} | |")

    def run(
        self, case: str, theirs: Run, ours: dict[str, Run], rounds: int, floors: dict[str, float]
    ) -> None:
        runs = {"": theirs, **ours}
        seconds: dict[str, list[float]] = {name: [] for name in runs}
        warm_ups = 0 if self.baseline.device.type == "cpu" else 2
        for turn in range(-warm_ups, rounds):
            for name, run in runs.items():
                self.prompts += 1  # A new prompt each time, so that no embedding is cached.
                recipe = replace(DRAFT, prompt=f"{DRAFT.prompt} {self.prompts}")
                start = time.perf_counter()
                run(recipe)
                seconds[name] += [time.perf_counter() - start] * (turn >= 0)
        if self.engine.networks.dtype != PRECISIONS[self.precision]:
            raise SystemExit("The engine fell back to fp32, so the times do not compare.")
        reference = statistics.median(seconds[""])
        for path in ours:
            median = statistics.median(seconds[path])
            times = f"{reference:.3g} s | {median:.3g} s | {reference / median:.2f}x"
            print(f"| {case} | {self.precision} | {path} | {times} | {floors[path]:.3g} s |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--precision", nargs="+", choices=list(PRECISIONS))
    parser.add_argument("--cases", nargs="+", choices=CASES, help="default: all but compiled")
    parser.add_argument("--rounds", type=int, default=3, help="of drafts; the others get one")
    parser.add_argument("--paper-side", type=int, help="at which to time the paper's 4096 bake")
    parser.add_argument("--checkpoint", type=Path, default=FOLDER)
    options = parser.parse_args()
    device, folder = pick_device(options.device), write_checkpoint(options.checkpoint)
    on_cpu = device.type == "cpu"
    cases = options.cases or [
        "start",
        "draft",
        "variants",
        "1024",
        "default",
        *([] if on_cpu else ["4096"]),
    ]
    fastest = {kind: name for name, kind in PRECISIONS.items()}[pick_precision(device)]
    precisions = options.precision or list(dict.fromkeys([fastest if on_cpu else "fp16", "fp32"]))
    print(f"On {name_of(device)}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    if "start" in cases:
        start = [sys.executable, "-m", "benchmarks.start", str(folder), str(device), precisions[0]]
        subprocess.run(start, check=True)
    print("| Case | Precision | Decode | Published method | Matsmith | Ratio | Floor |")
    for precision in precisions:
        race, first = Race(folder, device, precision), precision == precisions[0]
        if "draft" in cases:
            race.drafts("512 draft", 1, options.rounds if first else 1)
        if first and "variants" in cases:
            race.drafts("4 variants", 4, 1)
        for side in (int(case) for case in cases if first and case.isdecimal()):
            race.bake(side, 1)
        if first and "default" in cases:
            race.default_bake(4096, options.paper_side or (1024 if on_cpu else 4096))
        if first and "compiled" in cases:
            race.baseline.compile()
            race.baseline.generate(DRAFT)
            race.drafts("512 draft, baseline compiled", 1, options.rounds)
        del race


if __name__ == "__main__":
    main()
