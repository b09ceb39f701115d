"""Mix on the starter. `benchmarks/mix.py` asks SigLIP what these tests read from the colour."""

import numpy as np

from matsmith import Recipe
from matsmith.evaluation.seams import MAX_SEAM_RATIO, seam_ratio
from matsmith.maps.io.png import encode_png
from tests.support.controls import noise_for_the_unet

FIRST, SECOND, SIZE = "red brick wall", "green grass", (128, 128)


def mix(engine, amount=None, mask=None, seed=0, size=SIZE):
    parameters = {"other": SECOND, "amount": amount}
    recipe = Recipe(FIRST, seed, size=size, operation="mix", parameters=parameters)
    return engine.generate(recipe, mask=mask)


def greenness(colour):
    return float((colour[..., 1] - colour[..., 0]).mean())


def test_the_ends_are_the_plain_drafts(starter):
    for amount, prompt in ((0, FIRST), (1, SECOND)):
        plain = starter.generate(Recipe(prompt, size=SIZE))
        assert np.array_equal(mix(starter, amount).channels(), plain.channels())


def test_it_moves_steadily_between_them_and_noise_does_not(starter, monkeypatch):
    def least_step():
        return np.diff([greenness(mix(starter, n / 4).basecolor) for n in range(5)]).min()

    assert least_step() > 0.03
    noise_for_the_unet(monkeypatch)
    assert least_step() < 0.01


def test_a_mask_says_where_each_prompt_holds_in_one_tile(starter):
    stripe = np.zeros((16, 16), np.float32)
    stripe[:, 4:12] = 1
    made = [mix(starter, mask=encode_png(stripe), seed=seed) for seed in range(8)]
    for colour in (each.basecolor for each in made):
        assert greenness(colour[:, :16]) < -0.15 and greenness(colour[:, 48:80]) > 0.03
    assert seam_ratio([each.basecolor for each in made], 8) <= MAX_SEAM_RATIO
    baked = starter.refine(made[0], 256, mask=encode_png(stripe)).basecolor
    assert greenness(baked[:, :32]) < -0.15 and greenness(baked[:, 96:160]) > 0.03
