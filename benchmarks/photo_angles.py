"""Match on sets that are shot at an angle: `python -m benchmarks.photo_angles MATERIALS`.

Each set at 1024 is photographed as a wall, matched by its tile's corners and baked at 1024. With
--time, a 12-megapixel JPEG is made into a draft instead.
"""

import argparse
import io
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.cameras import Camera
from matsmith import Engine, Material, Recipe
from matsmith.contract.corners import format_corners
from matsmith.evaluation.seams import seam_ratio
from matsmith.maps.colour import LUMINANCE
from matsmith.maps.perspective import propose_corners
from matsmith.maps.photos import encode_photo
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import to_pixels
from matsmith.maps.tiling import Tiling

SETS = ("bricks025", "pavingstones081", "woodfloor041", "rock026")
SIDE = 1024
CAMERA = Camera((2400, 1800), yaw=30, pitch=15, roll=4, fill=0.66)


def kept_detail(colour: Map, truth: Map) -> float:
    """The share of the truth's finest octave that is there, in its place. Noise scores 0."""
    ours, real = (
        (grey := each @ LUMINANCE) - cv2.pyrUp(cv2.pyrDown(grey))[: len(grey), : grey.shape[1]]
        for each in (colour, truth)
    )
    return float((ours * real).sum() / np.square(real).sum())


def measure(engine: Engine, real: Map) -> tuple[Material, str]:
    photo = CAMERA.shoot(to_pixels(real, 8))
    corners = {"corners": format_corners(CAMERA.corners())}
    recipe = Recipe(operation="match", size=(SIDE, SIDE), parameters=corners)
    made = engine.generate(recipe, image=encode_photo(photo))
    assert made.photo
    tiling = Tiling.plan(made.photo)
    truth, enlarged = (
        tiling.lay(real, made.size),
        resize(resize(made.basecolor, 512, 512), SIDE, SIDE),
    )
    text = f"detail {kept_detail(made.basecolor, truth):.0%}"
    text += f" ({kept_detail(enlarged, truth):.0%} by way of the draft's size)"
    text += f", overlaps {tiling.across.overlap:.2f} and {tiling.down.overlap:.2f}"
    if (proposed := propose_corners(photo)) is not None:
        text += "; proposed corners {:.2f} degrees off, {:.2f} to 1".format(*CAMERA.skew(proposed))
    return made, text


def time_a_draft(engine: Engine, real: Map) -> None:
    photo = Camera((4000, 3000), 30, 15, 4).shoot(to_pixels(real, 8))
    photo.save(file := io.BytesIO(), "JPEG", quality=92)
    for name in ("first", "second"):
        wall, cpu = time.perf_counter(), time.process_time()
        engine.generate(Recipe(operation="match"), image=file.getvalue())
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"The {name} draft: {wall:.1f} s, and {cpu:.1f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("materials", type=Path)
    parser.add_argument("--time", action="store_true")
    arguments = parser.parse_args()
    engine, made, originals = Engine("starter"), [], []
    for name in SETS:
        real = Material.load(arguments.materials / str(SIDE) / f"acg_{name}")
        if arguments.time:
            time_a_draft(engine, real.basecolor)
            return
        material, text = measure(engine, real.basecolor)
        made.append(material)
        originals.append(real)
        print(f"{name}: {text}", flush=True)
    for role in ("basecolor", "normal", "height", "roughness"):
        ours, own = (seam_ratio([m.maps[role] for m in sets], 8) for sets in (made, originals))
        print(f"Seam ratio, {role}: {ours:.2f}, and the sets' own {own:.2f}")


if __name__ == "__main__":
    main()
