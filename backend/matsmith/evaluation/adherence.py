"""Rows of the table on how well results follow their prompts."""

from collections.abc import Iterator, Sequence

import numpy as np

from matsmith.contract.recipe import Recipe
from matsmith.engine.engine import Engine
from matsmith.evaluation.clip import Judge, Scores
from matsmith.maps import preview
from matsmith.maps.io.library import Entry
from matsmith.maps.material import Material
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map

PAPER_SCORE, PAPER_QUALITY = 29.6, 0.70
BAKE_FACTOR = 4

Row = tuple[str, str, str]


def of_prompts(judge: Judge, group: str, lit: list[Map], prompts: list[str]) -> Iterator[Row]:
    paper = f"paper {PAPER_SCORE}, {PAPER_QUALITY:.2f}" if judge.name == "CLIP" else ""
    yield (
        _heading(judge, f"{len(prompts)} {group} prompts"),
        _told(judge.scores(lit, prompts)),
        paper,
    )


def of_captions(judge: Judge, engine: Engine, held_out: list[Entry]) -> Iterator[Row]:
    captions = [entry.caption for entry in held_out]
    made = [engine.generate(Recipe(caption, seed)) for seed, caption in enumerate(captions)]
    real = [resize(Material.load(entry.folder).channels(), *made[0].size) for entry in held_out]
    ours, theirs = (
        judge.scores([preview.flat(channels) for channels in each], captions)
        for each in ([material.channels() for material in made], real)
    )
    name = _heading(judge, f"{len(captions)} held-out captions")
    yield name, _told(ours), f"their sets {_told(theirs)}"


def of_bakes(
    judge: Judge, engine: Engine, drafts: list[Material], prompts: list[str]
) -> Iterator[Row]:
    """A quarter of each, as the judge would see none of a whole bake's detail."""
    side = drafts[0].size[0] * BAKE_FACTOR
    baked = [engine.refine(draft, side).channels() for draft in drafts]
    resized = [resize(draft.channels(), side, side) for draft in drafts]
    ours, plain = (
        judge.scores([preview.flat(each[: side // 2, : side // 2]) for each in maps], prompts)
        for maps in (baked, resized)
    )
    name = _heading(judge, f"{len(drafts)} bakes at {side}")
    yield name, _told(ours), f"their drafts {_told(plain)}"


def of_colours(names: Sequence[str], wanted: Sequence[list[str]]) -> Iterator[Row]:
    fits = np.array([[name in colours for colours in wanted] for name in names])
    chance = f"shuffled {fits.mean() * len(names):.0f}"
    yield f"Mean colour fits, {len(names)} unseen prompts", str(fits.trace()), chance


def _heading(judge: Judge, subject: str) -> str:
    return f"{judge.name} Score, IQA, own prompt first: {subject}"


def _told(scores: Scores) -> str:
    return f"{scores.score:.2f}, {scores.quality:.2f}, {scores.first}"
