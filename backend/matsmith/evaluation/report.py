"""`matsmith evaluate`: a table of measures, and contact sheets."""

import io
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from matsmith.contract.errors import InputError
from matsmith.contract.files import check_free, write_files
from matsmith.contract.models import Part
from matsmith.contract.progress import Listener, Progress
from matsmith.contract.recipe import Recipe
from matsmith.contract.record import MAPS
from matsmith.engine.engine import Engine
from matsmith.evaluation import adherence, likeness, measures
from matsmith.evaluation.adherence import Row
from matsmith.evaluation.clip import Judge
from matsmith.evaluation.colour_names import colour_name
from matsmith.evaluation.seams import seam_ratio
from matsmith.maps import preview
from matsmith.maps.io.library import Entry
from matsmith.maps.material import Material
from matsmith.maps.resizing import resize
from matsmith.maps.sheets import contact_sheet
from matsmith.maps.surface import Map
from matsmith.maps.traits import straightness

PROMPTS = tomllib.loads(Path(__file__).with_name("prompts.toml").read_text("utf-8"))
FAMILIAR: dict[str, str] = PROMPTS["familiar"]
ALL_PROMPTS: list[str] = [*FAMILIAR, *PROMPTS["further"]["prompts"]]
UNSEEN: dict[str, list[str]] = {p: each["colours"] for p, each in PROMPTS["unseen"].items()}
PAPER_RMSE = (0.028, 0.037, 0.030, 0.032, 0.015)
COURSED = ("brick", "tiles", "wood planks")
SHEETS = ("familiar", "further", "unseen", "nearest", "reconstruction")
FILES = ("table.md", *(f"{name}.jpg" for name in SHEETS))
CELL, VARIED_PROMPTS, VARIED_SEEDS = 256, 8, 3


@dataclass
class Results:
    rows: list[Row]
    sheets: dict[str, list[tuple[str, Map]]]


def evaluate(
    engine: Engine,
    library: tuple[list[Entry], list[Entry]] | None,
    judge: Judge | None,
    out: Path,
    progress: Listener,
    *,
    overwrite: bool = False,
) -> str:
    """`library` is the training and the held-out sets. Returns the table."""
    check_free(out, FILES, overwrite=overwrite)
    if library and not all(library):
        raise InputError("The library must have both training and held-out sets.")
    prompts, made = [*ALL_PROMPTS, *UNSEEN], []
    for seed, prompt in enumerate(prompts):
        progress(Progress("Generating", seed, len(prompts)))
        made.append(engine.generate(Recipe(prompt, seed)))
    lit = [preview.flat(material.channels()) for material in made]
    tiled = [
        (p, resize(np.tile(x, (2, 2, 1)), CELL, CELL)) for p, x in zip(prompts, lit, strict=True)
    ]
    count, seen = len(FAMILIAR), len(ALL_PROMPTS)
    groups = {"familiar": slice(count), "further": slice(count, seen), "unseen": slice(seen, None)}
    found = Results([], {name: tiled[group] for name, group in groups.items()})
    progress(Progress("Measuring"))
    names = [colour_name(material.basecolor) for material in made[seen:]]
    found.rows += adherence.of_colours(names, list(UNSEEN.values()))
    if judge:
        for name in ("familiar", "further"):
            found.rows += adherence.of_prompts(
                judge, name, lit[groups[name]], prompts[groups[name]]
            )
        if library:
            found.rows += adherence.of_captions(judge, engine, library[1])
        varied = slice(0, count, count // VARIED_PROMPTS)
        found.rows += adherence.of_bakes(judge, engine, made[varied], prompts[varied])
    made, lit = made[:seen], lit[:seen]
    found.rows += _own_measures(engine, made, lit)
    if library:
        _against_library(engine, made[:count], lit[:count], *library, found)
        _reconstruction(engine, library[1], found)
    lines = [("Measure", engine.checkpoint.name, "For comparison"), ("---",) * 3, *found.rows]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    files = {f"{name}.jpg": _jpeg(cells) for name, cells in found.sheets.items()}
    write_files(out, files | {"table.md": table.encode()}, overwrite=overwrite)
    return table


def _own_measures(engine: Engine, made: list[Material], lit: list[Map]) -> Iterator[Row]:
    cell, device = engine.networks.autoencoder.factor, engine.networks.device
    worst = max(seam_ratio([getattr(material, role) for material in made], cell) for role in MAPS)
    yield "Seam ratio, worst map", f"{worst:.2f}", "seamless is 1.1 or less"
    prompts = ALL_PROMPTS[: len(FAMILIAR) : len(FAMILIAR) // VARIED_PROMPTS]
    variants = [each for p in prompts for each in engine.variants(Recipe(p), VARIED_SEEDS)]
    features = likeness.features([preview.flat(m.channels()) for m in variants] + lit, device)
    seeds = np.mean([*map(measures.diversity, features[: len(variants)].split(VARIED_SEEDS))])
    yield "Diversity between seeds", f"{seeds:.2f}", ""
    yield "Diversity between prompts", f"{measures.diversity(features[len(variants) :]):.2f}", ""


def _against_library(
    engine: Engine,
    made: list[Material],
    lit: list[Map],
    training: list[Entry],
    held_out: list[Entry],
    found: Results,
) -> None:
    device = engine.networks.device
    known, unseen = likeness.Gallery(training, device), likeness.Gallery(held_out, device)
    features, wanted = likeness.features(lit, device), list(FAMILIAR.values())
    if judged := [n for n, category in enumerate(wanted) if category in known.categories]:
        classifier = measures.Classifier(known.features, known.categories)
        ours = classifier.accuracy(features[judged], [wanted[n] for n in judged])
        real = classifier.accuracy(unseen.features, unseen.categories)
        name = f"Category match, {len(judged)} prompts"
        found.rows.append((name, f"{ours:.0%}", f"held-out sets {real:.0%}"))
    cosines, nearest = known.nearest(features)
    found.rows.append(
        (
            "Cosine to the nearest training set: median, highest",
            f"{cosines.median():.2f}, {cosines.max():.2f}",
            f"held-out sets {known.nearest(unseen.features)[0].median():.2f}; "
            f"two parts of one set {known.same_set_cosine():.2f}",
        )
    )
    found.sheets["nearest"] = [
        cell
        for n in cosines.argsort(descending=True)[:16].tolist()
        for cell in (
            (f"{ALL_PROMPTS[n]}, {cosines[n]:.2f}", resize(lit[n], CELL, CELL)),
            (nearest[n].name, resize(next(likeness.views(nearest[n])), CELL, CELL)),
        )
    ]
    for category in COURSED:
        if sets := [Material.load(e.folder) for e in training if e.category == category][:20]:
            ours_ = [m for m, each in zip(made, wanted, strict=True) if each == category]
            both = [np.mean([straightness(m.height) for m in x]) for x in (ours_, sets)]
            name = f"Straightness of courses, {category}"
            found.rows.append((name, f"{both[0]:.2f}", f"training sets {both[1]:.2f}"))


def _reconstruction(engine: Engine, held_out: list[Entry], found: Results) -> None:
    side, errors, cells = engine.checkpoint.native_side(Part.LCM_UNET), [], []
    for entry in held_out:
        real = resize(Material.load(entry.folder).channels(), side, side)
        back = engine.drafter.round_trip(real)
        errors.append(measures.rmse(back, real))
        for label, channels in ((entry.name, real), ("there and back", back)):
            cells.append((label, resize(preview.flat(channels), CELL, CELL)))
    found.sheets["reconstruction"] = cells[:48]
    means, pooled = np.mean(errors, axis=0), np.sqrt(np.square(errors).mean(axis=0))
    for name, *figures in zip(measures.MAP_CHANNELS, means, pooled, PAPER_RMSE, strict=True):
        ours = f"{figures[0]:.3f} ({figures[1]:.3f})"
        found.rows.append((f"RMSE, {name}: mean of sets (pooled)", ours, f"paper {figures[2]:.3f}"))


def _jpeg(cells: Sequence[tuple[str, Map]]) -> bytes:
    contact_sheet(cells, 8).save(file := io.BytesIO(), "JPEG", quality=85)
    return file.getvalue()
