"""Pattern: its layouts, and the starter's materials laid on them."""

from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from benchmarks.patterns import drawn_units, laid, overlap
from matsmith import MatsmithError, Recipe
from matsmith.contract.patterns import PATTERNS, Layout, nearest_counts
from matsmith.contract.record import MAPS
from matsmith.evaluation.seams import MAX_SEAM_RATIO, seam_ratio
from matsmith.maps.io.png import encode_png
from matsmith.maps.patterns.drawing import draw_layout, draw_sketch
from matsmith.maps.patterns.laying import lay
from matsmith.maps.patterns.stock import Stock
from matsmith.maps.resizing import resize
from tests.support.controls import noise_for_redrawing, noise_for_the_unet, untouched_sketch

SIDE, SIZE = 128, (128, 128)
BOND = Layout("running", 4, 2, 0.15)


def faces_of(layout, seed=0, side=SIDE):
    """The units' numbers, clear of their edges."""
    units = drawn_units(layout, seed, side)
    return units * cv2.erode((units > 0).astype(np.uint8), np.ones((5, 5), np.uint8))


@settings(max_examples=25)
@given(st.sampled_from(list(PATTERNS)), st.integers(1, 12), st.integers(1, 8), st.integers(0, 99))
def test_the_nearest_counts_tile_and_the_rest_are_refused(pattern, rows, columns, seed):
    nearest = nearest_counts(pattern, rows, columns)
    if nearest != (rows, columns):
        with pytest.raises(MatsmithError, match=f"nearest that can is {nearest[0]} row"):
            Layout.of(pattern, rows, columns)
    layout = Layout(pattern, *nearest, 0.2)
    areas = (cv2.contourArea(np.float32(unit.cell)) for unit in layout.units(seed))
    assert sum(areas) == pytest.approx(1, abs=1e-4)
    drawing, units = draw_layout(layout, seed, (96, 96)), drawn_units(layout, seed, 96)
    clear = np.abs(drawing.distance) > 0.75
    assert np.array_equal((drawing.unit + 1)[clear] * (drawing.distance > 0)[clear], units[clear])


def test_a_bricks_length_sets_the_tile_size():
    assert Layout.of("running").tile_size(0.215) == pytest.approx(4 * 0.225, abs=1e-3)


def test_joints_lie_where_they_were_drawn_and_the_maps_wrap(starter):
    layouts = [Layout.of(name, rows, joint=0.16) for name, rows in product(PATTERNS, (4, 6))]
    made, prompts = [], ("red bricks", "oak wood", "white marble")
    for seed, layout in enumerate([*layouts, BOND, BOND]):
        made.append(laid(starter, prompts[seed % 3], layout, seed, SIZE))
        assert overlap(made[-1].height, layout, seed) >= 0.7, layout
    assert overlap(starter.generate(Recipe("red bricks", size=SIZE)).height, BOND, 0) < 0.3
    for role in MAPS:
        assert seam_ratio([each.maps[role] for each in made], 8) <= MAX_SEAM_RATIO, role
    assert seam_ratio([each.basecolor[:-24, :-24] for each in made], 8) > MAX_SEAM_RATIO


def test_grain_follows_each_plank(starter):
    layout = Layout("herringbone", 4, 2, 0.1)
    faces = faces_of(layout)

    def alignment(prompt):
        """For the worst plank: 1 if the shade changes only across it, and 0 if in any direction."""
        shade = laid(starter, prompt, layout, 0, SIZE).basecolor.mean(axis=2)
        down, right = (np.roll(shade, 1, axis) - np.roll(shade, -1, axis) for axis in (0, 1))
        turns = np.square(right + 1j * down)
        return min(
            -(turns[faces == n].sum() * np.exp(-2j * unit.grain)).real
            / abs(turns[faces == n]).sum()
            for n, unit in enumerate(layout.units(), 1)
        )

    assert min(alignment("oak wood"), alignment("oak parquet")) > 0.6 > 0.3 > alignment("gravel")


def test_the_model_weathers_a_wall_along_its_joints(starter, monkeypatch):
    """The layout itself is drawn by us. Two seeds agree on the rest only if the model sees it."""

    def walls():
        return np.array([laid(starter, "red bricks", BOND, n, SIZE).channels() for n in (1, 2)])

    def agreement(made):
        first, second = (made - sketches)[..., :6].reshape(2, -1)
        return first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9)

    ours = walls()
    with monkeypatch.context() as patch:
        untouched_sketch(patch)
        sketches = walls()
    noise_for_redrawing(monkeypatch)
    assert agreement(ours) > 0.25 > 0.1 > max(agreement(walls()), agreement(sketches))


def test_units_have_the_prompts_colour_and_differ_and_joints_have_their_own(starter, monkeypatch):
    def bricks_and_mortar():
        colour, faces = laid(starter, "red bricks", BOND, 0, SIZE).basecolor, faces_of(BOND)
        bricks = np.array([colour[faces == number].mean(axis=0) for number in range(1, 9)])
        return bricks, colour[drawn_units(BOND, 0, SIDE) == 0].mean(axis=0)

    def is_red(colours):
        return (colours[..., 0] > 1.5 * colours[..., 1]).all()

    bricks, mortar = bricks_and_mortar()
    assert is_red(bricks) and not is_red(mortar) and bricks[:, 0].std() > 0.02
    noise_for_the_unet(monkeypatch)
    assert not is_red(bricks_and_mortar()[0])


@pytest.mark.parametrize("ink", [0, 1])
def test_a_sketch_in_either_ink_is_laid_and_baked(starter, ink):
    layout = Layout("hexagon", 4, 3, 0.15)
    sketch = encode_png(np.float32((drawn_units(layout, 0, 300) > 0) != ink))
    draft = starter.generate(Recipe("slate", size=SIZE, operation="pattern"), sketch=sketch)
    baked = starter.refine(draft, 256, sketch=sketch if ink else None)
    assert min(overlap(each.height, layout, 0) for each in (draft, baked)) >= 0.7


def test_a_unit_that_runs_round_the_tile_has_no_cut():
    bands = Image.fromarray(np.uint8(255) * (np.mgrid[:64, :64][0] % 32 > 4))
    clouds = resize(np.random.default_rng(0).random((6, 6, 8), np.float32), 96, 96)
    stock = Stock(np.full(8, 0.5), (clouds - 0.5) / 2, np.zeros(8), 0.3, 0.01, 1.3)
    colour = lay(stock, draw_sketch(bands, (96, 96)), np.random.default_rng(0))[..., :3]
    steps = np.abs(colour - np.roll(colour, 1, 1)).mean(axis=(0, 2))
    assert steps.max() < 3 * np.median(steps)


def test_a_bake_with_another_seed_keeps_the_planks_ends(starter):
    layout = Layout("planks", 4, 2, 0.12)
    baked = starter.refine(laid(starter, "oak wood", layout, 5, SIZE), 256, seed=6)
    assert overlap(baked.height, layout, 5) > 0.85 > overlap(baked.height, layout, 6)


def test_what_cannot_be_laid_is_refused(starter):
    recipe, blank = Recipe("slate", operation="pattern"), encode_png(np.ones((8, 8), np.float32))
    for parameters, sketch, cause in (
        ({}, None, "Name a pattern"),
        ({}, blank, "sketch is blank"),
        ({"rows": 4}, blank, "takes no rows"),
        ({"pattern": "stack", "rows": 49}, None, "row count"),
        ({"pattern": "stack", "joint": 0.5}, None, "joint must be"),
    ):
        with pytest.raises(MatsmithError, match=cause):
            starter.generate(replace(recipe, parameters=parameters), sketch=sketch)
