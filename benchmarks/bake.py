"""Times bakes at the published architecture, with their memory: `python -m benchmarks.bake`."""

import argparse
import time
from pathlib import Path

import psutil
import torch

from benchmarks.full_size import FOLDER, write_checkpoint
from matsmith import Engine, Recipe
from matsmith.maps.writing import encode_maps


def peak_resident() -> int:
    """The process's high-water mark since the last call, in bytes. Linux only."""
    status = Path("/proc/self/status").read_text()
    Path("/proc/self/clear_refs").write_text("5")
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1024, 2048, 4096])
    parser.add_argument("--device")
    parser.add_argument("--precision")
    parser.add_argument("--checkpoint", type=Path, default=FOLDER)
    options = parser.parse_args()
    engine = Engine(
        write_checkpoint(options.checkpoint), options.device, options.precision, decode="circular"
    )
    draft = engine.generate(Recipe("red brick wall"))
    on_card = engine.networks.device.type == "cuda"
    loaded = psutil.Process().memory_info().rss
    weights = torch.cuda.memory_allocated() if on_card else 0
    rate = engine.refining_rate(draft)
    print(f"{engine.networks.device}, {engine.networks.dtype}, {loaded / 1e9:.1f} GB once loaded")
    print("| Size | Time | For each megapixel | Foretold | Working memory |")
    for size in options.sizes:
        peak_resident()
        start = time.perf_counter()
        encode_maps(engine.refine(draft, size))
        seconds, megapixels = time.perf_counter() - start, size**2 / 1e6
        memory = f"{(peak_resident() - loaded) / 1e9:.1f} GB"
        if on_card:
            memory += (
                f", and {(torch.cuda.max_memory_allocated() - weights) / 1e9:.1f} GB on the card"
            )
        times = f"{seconds:.0f} s | {seconds / megapixels:.3g} s | {rate * megapixels:.0f} s"
        print(f"| {size} | {times} | {memory} |", flush=True)


if __name__ == "__main__":
    main()
