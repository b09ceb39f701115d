"""The bundled weights."""

import numpy as np
import pytest

from matsmith import Engine, Recipe
from matsmith.contract.record import MAPS
from matsmith.engine.layers import convolution, padding
from matsmith.engine.models.checkpoint import STARTER_FOLDER
from matsmith.evaluation.colour_names import colour_name
from matsmith.evaluation.report import FAMILIAR, UNSEEN
from matsmith.evaluation.seams import MAX_SEAM_RATIO, seam_ratio
from matsmith.training.data import colours
from tests.support.oracle import psnr


def seams(engine):
    made = [
        engine.generate(Recipe(prompt, seed)) for seed, prompt in enumerate(list(FAMILIAR)[:32:2])
    ]
    return {name: seam_ratio([getattr(m, name) for m in made], 8) for name in MAPS}


def test_it_fits_its_budget_and_names_no_path():
    files = [file for file in STARTER_FOLDER.rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) <= 28e6
    assert not [f for f in files if f.name == "config.json" and "/" in f.read_text("utf-8")]


def test_every_map_wraps(starter):
    assert max(seams(starter).values()) <= MAX_SEAM_RATIO


def test_no_map_wraps_with_wrapping_turned_off(monkeypatch):
    fill = padding.fill_border
    for module in (padding, convolution):
        monkeypatch.setattr(
            module, "fill_border", lambda buffer, wrap, **more: fill(buffer, wrap=False, **more)
        )
    assert min(seams(Engine("starter", "cpu")).values()) > MAX_SEAM_RATIO


def test_a_seed_repeats_exactly_and_another_gives_another_material(starter):
    first, second = starter.variants(Recipe("red brick wall"), 2)
    assert np.corrcoef(first.height.ravel(), second.height.ravel())[0, 1] < 0.6
    again = Engine("starter", "cpu").generate(second.recipe)
    assert np.array_equal(again.channels(), second.channels())


def test_precision_does_not_change_the_picture():
    made = [Engine("starter", "cpu", p).generate(Recipe("gravel")) for p in ("fp32", "bf16")]
    assert psnr(*(material.channels() for material in made)) > 30


@pytest.mark.parametrize("subject", ["brick wall", "leather", "tiles"])
def test_colour_words_set_the_colour(starter, subject):
    words = ["red", "green", "blue", "yellow", "white", "black"]
    for word in words:
        mean = starter.generate(Recipe(f"{word} {subject}")).basecolor.mean(axis=(0, 1))
        assert (
            min(words, key=lambda w: np.linalg.norm(colours.named(w) - colours.to_lab(mean)))
            == word
        )


def test_words_that_no_phrase_held_get_their_usual_colour(starter):
    prompts = list(UNSEEN)[::2]
    names = [colour_name(starter.generate(Recipe(p, size=(64, 64))).basecolor) for p in prompts]

    def fitting(names):
        return sum(name in UNSEEN[prompt] for name, prompt in zip(names, prompts, strict=True))

    assert fitting(names) >= 23 and fitting(names[::-1]) <= 12


def test_full_quality_keeps_mortar_grey(starter):
    def bluest(**options):
        colour = starter.generate(Recipe("old red brick wall", 1, "full", **options)).basecolor
        return np.percentile(colour[..., 2] - colour[..., 0], 99)

    assert bluest() < 0.1 < bluest(guidance=3)


def test_metals_are_metallic_and_nothing_else_is(starter):
    for prompt, expected in {"steel": 1, "gold": 1, "sand": 0, "red brick wall": 0}.items():
        assert starter.generate(Recipe(prompt)).metallic.mean() == pytest.approx(expected, abs=0.15)
