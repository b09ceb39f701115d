"""Match on Cycles renders of held-out sets: `python -m benchmarks.photo MATERIALS --bpy PYTHON`.

The renders are kept in --cache. Each set is lit by an even sky, and by a sun within 60 degrees of
the top of the picture and 35 to 55 degrees above the surface. Two more views are made of those:
the sunlit one upside down, and a part of the other that does not tile, with uneven light.
"""

import argparse
import subprocess
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from matsmith import Engine, Material, Recipe
from matsmith.contract.corners import format_corners
from matsmith.maps import surface
from matsmith.maps.channels import COLOUR, NORMAL_XY, ROUGHNESS
from matsmith.maps.colour import to_linear
from matsmith.maps.io.library import list_sets, split
from matsmith.maps.perspective import middle_corners
from matsmith.maps.photos import decode_photo, encode_photo
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map
from matsmith.maps.texture_set import to_pixels
from matsmith.maps.tiling import Tiling

# A set has relief if its normals lean this many degrees on average, and is flat under the second.
RELIEF, FLAT = 8, 1.5


def normals_of(channels: Map) -> Map:
    return surface.normals_from_xy(channels[..., NORMAL_XY] * 2 - 1)


def degrees(first: Map, second: Map | tuple[int, int, int] = (0, 0, 1)) -> float:
    return float(np.degrees(np.arccos((first * second).sum(axis=2).clip(-1, 1))).mean())


def held_out(materials: Path, side: int, *, tuning: bool) -> dict[str, Material]:
    """The usual tenth, or the next one, less those that are neither flat nor in relief."""
    entries = list_sets(materials / "512", materials / "index.csv")
    judged = split(entries)[1]
    chosen = [each for each in split(entries, 0.2)[1] if each not in judged] if tuning else judged
    sets = {each.name: Material.load(each.folder).channels() for each in chosen}
    small = {name: Material.from_channels(resize(each, side, side)) for name, each in sets.items()}
    return {n: m for n, m in small.items() if not FLAT < degrees(m.normal * 2 - 1) < RELIEF}


def render(sets: dict[str, Material], cache: Path, bpy: str) -> None:
    cache.mkdir(parents=True, exist_ok=True)
    for name, maps in sets.items():
        random = np.random.default_rng(zlib.crc32(name.encode()))
        inputs = {
            "Base Color": to_linear(maps.basecolor),
            "Normal": maps.normal * 2 - 1,
            "Roughness": maps.roughness,
            "Metallic": maps.metallic,
            "relief": (maps.height - maps.midlevel) * maps.depth,
            "sun": np.radians([random.uniform(30, 150), random.uniform(35, 55)]),
        }
        np.savez(cache / f"{name}.npz", allow_pickle=False, **inputs)
    if not all((cache / f"{name}-sky.png").exists() for name in sets):
        script = Path(__file__).with_name("photo_renders.py")
        subprocess.run([bpy, "-I", script, cache], check=True, stdout=subprocess.DEVNULL)


def views(cache: Path, name: str, real: Material) -> dict[str, Map]:
    """The true channels, and then the photo's three."""
    sun, sky = (
        np.dstack([real.channels(), np.asarray(decode_photo(file.read_bytes()), np.float32) / 255])
        for file in (cache / f"{name}-{light}.png" for light in ("sun", "sky"))
    )
    below, part = sun[::-1, ::-1].copy(), sky[len(sky) // 8 :, len(sky) // 8 :].copy()
    below[..., NORMAL_XY] = 1 - below[..., NORMAL_XY]
    part[..., -3:] *= np.linspace(0.9, 1.1, len(part))[:, None]
    return {"sun": sun, "sky": sky, "sun from below": below, "uneven part": part.clip(0, 1)}


def measure(engine: Engine, view: Map) -> dict[str, float]:
    """The truth and the photo are cut and joined as the tile was, so that their pixels agree."""
    size, photo = view.shape[1::-1], Image.fromarray(to_pixels(view[..., -3:].copy(), 8))
    whole = {"corners": format_corners(middle_corners(size, size))}
    recipe = Recipe(operation="match", size=size, parameters=whole)
    made, tiling = engine.generate(recipe, image=encode_photo(photo)), Tiling.plan(photo)
    joined = tiling.lay(view, size)
    ours, truth = made.normal * 2 - 1, normals_of(joined)
    return {
        "correlation": np.corrcoef(ours[..., :2].ravel(), truth[..., :2].ravel())[0, 1],
        "degrees off": degrees(ours, truth),
        "a flat map's": degrees(truth),
        "degrees made": degrees(ours),
        "colour error": float(np.abs(made.basecolor - joined[..., COLOUR]).mean() * 255),
        "the photo's": float(np.abs(joined[..., -3:] - joined[..., COLOUR]).mean() * 255),
        "roughness error": float(np.abs(made.roughness - joined[..., ROUGHNESS]).mean()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("materials", type=Path)
    parser.add_argument("--bpy", required=True, help="A Python that has bpy.")
    parser.add_argument("--cache", type=Path, default=Path(".build/photo-renders"))
    parser.add_argument("--side", type=int, default=256)
    parser.add_argument("--model", default="starter", help="A folder with a photo network.")
    parser.add_argument("--tuning", action="store_true", help="On the sets that are for tuning.")
    arguments = parser.parse_args()
    sets = held_out(arguments.materials, arguments.side, tuning=arguments.tuning)
    render(sets, cache := arguments.cache / str(arguments.side), arguments.bpy)
    engine, groups = Engine(arguments.model), defaultdict(list)
    for name, real in sets.items():
        kind = "relief" if degrees(real.normal * 2 - 1) >= RELIEF else "flat"
        for light, view in views(cache, name, real).items():
            groups[kind, light].append(row := measure(engine, view))
            print(f"{name:30} {light:14}", *(f"{value:6.2f}" for value in row.values()))
    for (kind, light), rows in sorted(groups.items()):
        means = (f"{name} {np.mean([row[name] for row in rows]):.2f}" for name in rows[0])
        print(f"{len(rows)} {kind} sets, {light}: {', '.join(means)}")


if __name__ == "__main__":
    main()
