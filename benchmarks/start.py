"""A cold start, and the memory that loading takes. benchmarks.speed runs it in a new process."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def resident(field: str) -> float:
    """In gigabytes. Linux only."""
    return int(Path("/proc/self/status").read_text().partition(field)[2].split()[0]) * 1024 / 1e9


def cold_start(device: str) -> float:
    with tempfile.TemporaryDirectory() as out:
        arguments = ["generate", "brick", "--model", "starter", "--device", device, "--out", out]
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "matsmith", *arguments], check=True, stdout=subprocess.DEVNULL
        )
        return time.perf_counter() - start


def main(folder: str, device: str, precision: str) -> None:
    seconds = statistics.median(cold_start(device) for _ in range(3))
    print(f"Cold start to a starter draft on disk: {seconds:.1f} s")

    from matsmith import Engine, Recipe
    from matsmith.contract.models import Part
    from matsmith.engine.devices import PRECISIONS

    starter = Engine("starter", device, precision)
    starter.generate(Recipe("brick"))
    start = time.perf_counter()
    list(starter.variants(Recipe("sand"), 5))
    print(f"A warm starter draft: {(time.perf_counter() - start) / 5:.2f} s")
    before, engine = resident("VmRSS:"), Engine(folder, device, precision)
    engine.warm()
    stored = {part: size / 1e9 for part, size in engine.checkpoint.local_parts().items()}
    share = PRECISIONS[precision].itemsize / 4  # The text encoder works in fp32.
    weights = (stored[Part.LCM_UNET] + stored[Part.VAE]) * share + stored[Part.TEXT_ENCODER]
    peak = resident("VmHWM:") - before
    print(
        f"Loading {weights:.2f} GB of weights: a peak of {peak:.2f} GB, {peak / weights:.2f}x, "
        f"above the {before:.2f} GB of Python and its libraries"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
