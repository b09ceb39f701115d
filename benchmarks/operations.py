"""What Pattern, Redraw and Mix cost in drafts, at the published architecture with random weights.

python -m benchmarks.operations [--size 512]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

from benchmarks.full_size import FOLDER, write_checkpoint
from benchmarks.redraw import mask
from matsmith import Engine, Material, Recipe


def jobs(engine: Engine, side: int) -> dict[str, Callable[[], Material]]:
    """Each by its dearest way. All that is loaded or measured only once is so by then."""
    recipe = partial(Recipe, size=(side, side))
    parent, region = engine.generate(recipe("red brick wall")), mask(side)
    engine.drafter.spare_channels()
    pattern = recipe("oak", operation="pattern", parameters={"pattern": "herringbone"})
    mix = recipe("oak", operation="mix", parameters={"other": "moss"})
    return {
        "draft": lambda: engine.generate(recipe("oak")),
        "pattern": lambda: engine.generate(pattern),
        "redraw": lambda: engine.generate(
            recipe("moss", operation="redraw"), parent=parent, mask=region
        ),
        "mix": lambda: engine.generate(mix, mask=region),
    }


def measure(engine: Engine, side: int) -> None:
    seconds = {}
    for name, job in jobs(engine, side).items():
        start = time.process_time()
        job()
        seconds[name] = time.process_time() - start
        print(
            f"{name}: {seconds[name]:.1f} s of CPU, {seconds[name] / seconds['draft']:.2f} drafts"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=512)
    # The circular decode makes a draft cheapest, and so the others dearest against it.
    measure(Engine(write_checkpoint(FOLDER), "cpu", decode="circular"), parser.parse_args().size)
