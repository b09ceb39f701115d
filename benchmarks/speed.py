"""Matsmith against the published method, in turns: `python -m benchmarks.speed`.

It uses the published architecture with random weights, on the best device there is.
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.baseline import Baseline
from benchmarks.full_size import FOLDER, write_checkpoint
from benchmarks.peer import OpenVino
from matsmith import Engine, Material, Recipe
from matsmith.contract.models import Part
from matsmith.engine.devices import (
    PRECISIONS,
    name_of,
    pick_device,
    pick_precision,
)
from matsmith.engine.layers import kernels, winograd, winograd_bf16
from matsmith.engine.models.description import DecodePath

DRAFT = Recipe("red brick wall", size=(512, 512), steps=4, guidance=10.0)
PATHS: tuple[DecodePath, ...] = ("circular", "margin")
CASES = ("draft", "variants", "1024", "4096", "default", "start", "profile", "compiled", "openvino")
PUBLISHED = "Published method"
LAYERS: dict[str, tuple[Any, str]] = {
    "Winograd convolutions": (winograd, "convolve"),
    "Winograd convolutions in bf16": (winograd_bf16.Winograd, "forward"),
    "Plain convolutions": (kernels.Convolution, "directly"),
    "Linear layers": (kernels.Linear, "forward"),
    "Attention": (kernels, "attend"),
}

Run = Callable[[Recipe], object]


def count_teraflop(baseline: Baseline) -> float:
    """The operations in one draft, from shapes alone. This takes the baseline's weights away."""
    embedding = baseline.embed(DRAFT.prompt).to("meta")
    baseline.unet.to("meta")
    baseline.vae.to("meta")
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        baseline.sample(DRAFT, embedding)
    return float(counter.get_total_flops()) / 1e12


class Race:
    def __init__(self, folder: Path, device: torch.device, precision: str) -> None:
        self.precision, self.prompts = precision, 0
        self.new_baseline = partial(Baseline, folder, Part.LCM_UNET, device, PRECISIONS[precision])
        self.baseline = self.new_baseline()
        self.engine = Engine(folder, str(device), precision, decode="circular")

    @cached_property
    def draft(self) -> Material:
        self.engine.drafter.spare_channels()  # Measured once for a model, and not a bake's work.
        return self.engine.generate(DRAFT)

    def peers(self, cases: list[str]) -> dict[str, Run]:
        found: dict[str, Run] = {}
        if "openvino" in cases:
            found["OpenVINO, not wrapping"] = OpenVino(self.baseline, self.precision).generate
        if "compiled" in cases:
            (compiled := self.new_baseline()).compile()
            found["Published method, compiled"] = lambda recipe: compiled.generate(recipe)[1].cpu()
        return found

    def drafts(self, case: str, count: int, rounds: int, peers: dict[str, Run]) -> None:
        def ours(path: DecodePath, recipe: Recipe) -> None:
            self.engine.drafter.decode = path
            list(self.engine.variants(recipe, count))

        def theirs(recipe: Recipe) -> None:
            # On a CPU a batch is slower than its members in turn, so the baseline gets those.
            together = 1 if self.baseline.device.type == "cpu" else count
            for _ in range(count // together):
                self.baseline.generate(recipe, count=together)[1].cpu()

        paths: dict[str, Run] = {f"{path} decode": partial(ours, path) for path in PATHS}
        self.run(case, {PUBLISHED: theirs, **peers}, paths, rounds, is_cold=count == 1)

    def bake(self, side: int) -> None:
        draft = self.draft
        maps = torch.from_numpy(draft.channels()).permute(2, 0, 1)

        def ours(recipe: Recipe) -> None:
            self.engine.refine(draft, side, detail=0.5, prompt=recipe.prompt, refiner="diffusion")

        def theirs(recipe: Recipe) -> None:
            self.baseline.refine(recipe, maps, side).cpu()

        self.run(f"{side} bake", {PUBLISHED: theirs}, {"diffusion refiner": ours}, 1)

    def default_bake(self, side: int, timed_side: int) -> None:
        """Another method than the paper's, whose patches cost the same each and can be counted."""
        maps = torch.from_numpy(self.draft.channels()).permute(2, 0, 1)
        start = time.perf_counter()
        self.baseline.refine(DRAFT, maps, timed_side).cpu()
        middle = time.perf_counter()
        self.engine.refine(self.draft, side)
        theirs, ours = (middle - start) * (side / timed_side) ** 2, time.perf_counter() - middle
        self._print(f"{side} bake", f"{PUBLISHED}, timed at {timed_side}", theirs, "default", ours)

    def run(
        self,
        case: str,
        theirs: dict[str, Run],
        ours: dict[str, Run],
        rounds: int,
        *,
        is_cold: bool = False,
    ) -> None:
        runs = theirs | ours
        seconds: dict[str, list[float]] = {name: [] for name in runs}
        warm_ups = int(is_cold) if self.baseline.device.type == "cpu" else 3
        for turn in range(-warm_ups, rounds):
            for name, run in runs.items():
                self.prompts += 1  # A new prompt each time, so that no embedding is cached.
                recipe = replace(DRAFT, prompt=f"{DRAFT.prompt} {self.prompts}")
                start = time.perf_counter()
                run(recipe)
                seconds[name] += [time.perf_counter() - start] * (turn >= 0)
        networks = self.engine.networks
        if {networks.dtype, networks.autoencoder.dtype} != {PRECISIONS[self.precision]}:
            raise SystemExit("The engine fell back to fp32, so the times do not compare.")
        medians = {name: statistics.median(times) for name, times in seconds.items()}
        for peer, way in itertools.product(theirs, ours):
            self._print(case, peer, medians[peer], way, medians[way])

    def _print(self, case: str, peer: str, theirs: float, way: str, ours: float) -> None:
        times = f"{peer} | {theirs:.4g} s | {way} | {ours:.3g} s | {theirs / ours:.2f}x"
        print(f"| {case} | {self.precision} | {times} |", flush=True)

    def profile(self) -> None:
        """A draft's time on the CPU, by the kind of layer that it is spent in."""
        spent: defaultdict[str, float] = defaultdict(float)
        running: list[str] = []

        def timed(label: str, work: Callable[..., Any], *inputs: Any) -> Any:
            """The products inside attention or a convolution count towards that."""
            start = time.perf_counter()
            running.append(label)
            result = work(*inputs)
            running.pop()
            if not running:
                spent[label] += time.perf_counter() - start
            return result

        self.engine.drafter.decode = "circular"
        with ExitStack() as patches:
            for label, (owner, name) in LAYERS.items():
                work = partial(timed, label, getattr(owner, name))
                patches.enter_context(patch.object(owner, name, lambda *x, work=work: work(*x)))
            start = time.perf_counter()
            self.engine.generate(DRAFT)
        rest = time.perf_counter() - start - sum(spent.values())
        spent["Norms, activations, copies and the rest"] = rest
        for label, seconds in sorted(spent.items(), key=lambda each: -each[1]):
            print(f"| {label} | {seconds:.1f} s | {seconds / sum(spent.values()):.0%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--precision", nargs="+", choices=list(PRECISIONS))
    parser.add_argument(
        "--cases", nargs="+", choices=CASES, help="the last two are peers in `draft`"
    )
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
        "profile" if on_cpu else "4096",
    ]
    fastest = {kind: name for name, kind in PRECISIONS.items()}[pick_precision(device)]
    precisions = options.precision or list(dict.fromkeys([fastest if on_cpu else "fp16", "fp32"]))
    print(f"On {name_of(device)}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    if "start" in cases:
        start = [sys.executable, "-m", "benchmarks.start", str(folder), str(device), precisions[0]]
        subprocess.run(start, check=True)
    print("| Case | Precision | Against | Its time | Matsmith | Its time | Ratio |")
    for precision in precisions:
        race = Race(folder, device, precision)
        wanted = cases if precision == precisions[0] else [c for c in cases if c == "draft"]
        if "draft" in wanted:
            race.drafts("512 draft", 1, options.rounds, race.peers(wanted))
        if "variants" in wanted:
            race.drafts("4 variants", 4, 1, {})
        for side in (int(case) for case in wanted if case.isdecimal()):
            race.bake(side)
        if "default" in wanted:
            race.default_bake(4096, options.paper_side or (1024 if on_cpu else 4096))
        if "profile" in wanted:
            race.profile()
        del race


if __name__ == "__main__":
    main()
