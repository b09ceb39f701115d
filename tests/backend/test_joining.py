"""Making a picture tile."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from matsmith.maps.joining import cheapest_path, find_join, tiles
from matsmith.maps.resizing import resize
from matsmith.maps.texture_set import to_pixels
from matsmith.maps.tiling import Tiling, prepare
from tests.support.walls import wall


def picture(values):
    return Image.fromarray(to_pixels(np.float32(values), 8))


def courses(side, course=24):
    """Running bond in which no two bricks have one colour, and where its joints are."""
    y, x = np.mgrid[:side, :side]
    along = x + y // course % 2 * course
    joints = (y % course < 4) | (along % (2 * course) < 4)
    tones = np.random.default_rng(1).uniform(0.4, 0.8, (side, side, 3))
    return np.where(joints[..., None], 0.1, tones[y // course, along // (2 * course)]), joints


@given(arrays(float, (4, 3), elements=st.floats(0.01, 9)))
def test_no_path_is_cheaper_than_the_cheapest(cost):
    def price(path):
        """Each row is entered below the last one's exit, and walked along to its own."""
        steps = zip(cost, [path[0], *path], path, strict=False)
        return sum(row[min(a, b) : max(a, b) + 1].sum() for row, a, b in steps)

    best = min(map(price, itertools.product(range(3), repeat=4)))
    assert price(cheapest_path(cost).astype(int)) == pytest.approx(best)


def test_the_cut_keeps_to_the_joints():
    colour, joints = courses(288)
    join = find_join(np.float32(colour), 96 / 288, np.random.default_rng(0))
    cut = joints[np.arange(288), (join.cut * 96).astype(int)]
    assert cut.mean() > 0.95 and joints[:, :96].mean(axis=0).max() < 0.6


def test_the_join_shows_one_side_or_the_other_and_no_blend():
    """A cross-fade of unrelated grain has 71% of its contrast in the middle."""
    grain = np.random.default_rng(0).normal(0.5, 0.1, (256, 256, 3)).astype(np.float32)
    joined = find_join(grain, 0.25, np.random.default_rng(0)).apply(grain, 192)
    assert (joined[:, :64].std(axis=(0, 2)) < 0.09).sum() <= 3


def test_courses_are_cut_to_whole_repeats():
    colour, joints = courses(250)
    tiling = Tiling.plan(picture(colour))
    for join in (tiling.across, tiling.down):
        assert (250 * (1 - join.overlap) + 24) % 48 == pytest.approx(24, abs=1.5)
    dark = tiling.tile(picture(colour), (192, 192)).max(axis=2) < 0.3
    assert dark.mean() == pytest.approx(joints.mean(), abs=0.03)


def test_a_texture_that_tiles_is_not_cut_and_gets_no_seam():
    colour = np.roll(wall()[0]["basecolor"], (7, 9), (0, 1))
    assert tiles(picture(colour)) and not tiles(picture(courses(250)[0]))
    assert np.abs(prepare(picture(colour), (128, 128)) - colour).mean() < 0.01
    waves = 0.5 + 0.2 * np.sin(np.linspace(0, 2 * np.pi, 128, endpoint=False))
    colour = waves[:, None, None] + np.random.default_rng(0).normal(0, 0.05, (128, 128, 3))
    rows = prepare(picture(colour), (128, 128)).mean(axis=(1, 2))
    assert abs(rows[0] - rows[-1]) < 0.02


def test_edges_that_nearly_meet_are_still_joined():
    """Both fall on the faces of bricks of one colour, but the head joints miss each other."""
    colour = np.where(courses(300)[1][12:276, :264, None], 0.8, [0.5, 0.3, 0.2])
    assert Tiling.plan(picture(colour)).down.overlap > 0


def test_one_plan_gives_one_tile_at_any_size():
    photo = picture(courses(500, 48)[0])
    tiling = Tiling.plan(photo)
    small, large = (tiling.tile(photo, (side, side)) for side in (128, 384))
    assert np.abs(resize(large, 128, 128) - small).mean() < 0.015


@pytest.mark.parametrize("size", [(1, 1), (3, 20), (64, 512)])
def test_any_picture_makes_a_tile(size):
    tile = prepare(Image.effect_noise(size, 30).convert("RGB"), (96, 64))
    assert tile.shape == (64, 96, 3) and np.isfinite(tile).all()
