"""Redraw on the starter. Its region lies on the tile's corner, and so across both edges."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.patterns import laid, overlap
from benchmarks.redraw import changed_outside, disc, mask, step_ratios
from matsmith import Material, MatsmithError, Recipe
from matsmith.contract.patterns import Layout
from matsmith.maps import patching
from matsmith.maps.io.png import encode_png
from tests.support import walls
from tests.support.controls import noise_for_redrawing, noise_for_the_unet, untouched_sketch

SIDE = 192
MAX_STEP = 1.2


def redraw(engine, parent, prompt="", seed=1, region=None):
    recipe = Recipe(prompt, seed, operation="redraw")
    return engine.generate(recipe, parent=parent, mask=region or mask(parent.size[0]))


def inside(maps):
    return maps.basecolor[disc(maps.size[0])]


def is_green(maps):
    red, green, blue = inside(maps).T
    return ((green > red) & (green > 1.3 * blue)).mean() > 0.8


def grain(maps):
    """The finest relief in the region."""
    return np.abs(maps.normal - np.roll(maps.normal, 1, 1))[disc(maps.size[0])].mean()


@pytest.fixture(scope="module")
def stones(starter):
    return starter.generate(Recipe("cobblestone", size=(SIDE, SIDE)))


def test_only_the_region_is_new_and_it_joins_the_rest(starter, stones):
    first, second = (redraw(starter, stones, seed=seed) for seed in (1, 2))
    for made, other in ((first, stones), (second, first)):
        assert changed_outside(made, stones) == 0 and max(step_ratios(made, stones)) <= MAX_STEP
        assert np.abs(inside(made) - inside(other)).mean() > 0.3 * inside(stones).std()
    assert first.recipe.prompt == "cobblestone" and first.recipe.detail is None


def test_the_region_is_drawn_and_is_neither_a_copy_nor_noise(starter, stones, monkeypatch):
    def sums(weights, values):
        """Over the region, for every shift of the values."""
        return np.fft.irfft2(np.fft.rfft2(weights).conj() * np.fft.rfft2(values))

    def is_drawn():
        made, region = redraw(starter, stones), disc(SIDE)
        new, old = (made.normal[..., 0] - 0.5) * region, stones.normal[..., 0] - 0.5
        likeness = (sums(new, old) / np.sqrt(sums(region, old**2) * (new**2).sum())).max()
        return likeness < 0.9 and 0.8 < grain(made) / grain(stones) < MAX_STEP

    assert is_drawn()
    for control in (untouched_sketch, noise_for_redrawing):
        with monkeypatch.context() as patch:
            control(patch)
            assert not is_drawn(), control


def test_a_new_prompts_colour_shows_and_noises_does_not(starter, stones, monkeypatch):
    made = redraw(starter, stones, "green grass")
    assert is_green(made) and not is_green(stones)
    assert changed_outside(made, stones) == 0 and step_ratios(made, stones)[-1] <= MAX_STEP
    noise_for_the_unet(monkeypatch)
    assert not is_green(redraw(starter, stones, "green grass"))


def test_a_bake_keeps_the_rest_and_the_region_has_its_detail(starter, stones):
    baked = starter.refine(stones, 3 * SIDE // 2)
    again, grass = (redraw(starter, baked, prompt) for prompt in ("", "green grass"))
    for made in (again, grass):
        assert made.size == baked.size and made.recipe.detail == baked.recipe.detail
        assert changed_outside(made, baked) == 0 and made.depth == baked.depth
    assert max(step_ratios(again, baked)) <= MAX_STEP and is_green(grass)
    assert min(grain(again), grain(grass)) > 0.8 * grain(baked)


def test_a_redrawn_pattern_replays_from_its_files_and_bakes_as_a_pattern(starter, tmp_path):
    layout = Layout("planks", 4, 2, 0.12)
    parent = laid(starter, "oak wood", layout, 3, (128, 128))
    region = encode_png(np.float32(disc(128, 0.1)))
    made = redraw(starter, parent, "green grass", region=region)
    parent.save(tmp_path / "parent")
    made.save(tmp_path / "made")
    parent, saved = (Material.load(tmp_path / name) for name in ("parent", "made"))
    assert starter.generate(saved.recipe, parent=parent, mask=region).digest == made.digest
    assert redraw(starter, saved).recipe.prompt == saved.recipe.subject == "oak wood"
    plain, far = starter.refine(parent, 256), ~disc(256, 0.25)
    for given in (region, None):
        baked = starter.refine(saved, 256, mask=given)
        assert overlap(baked.height, layout, 3) > 0.7
        assert np.abs(baked.height - plain.height)[far].mean() < 0.01
        red, green, _ = baked.basecolor[disc(256, 0.08)].mean(axis=0)
        assert green > red


@pytest.mark.parametrize("prompt", ["", "green grass"])
def test_a_set_from_elsewhere_keeps_its_extras(starter, tmp_path, prompt):
    parent = Material.load(walls.save(walls.wall(extras=True)[0], tmp_path))
    made = redraw(starter, parent, prompt)
    assert made.maps.keys() == parent.maps.keys() and changed_outside(made, parent) == 0
    assert (made.extras["opacity"][disc(walls.SIDE)].min() > 0.99) == bool(prompt)


def test_a_stain_is_not_filled_with_another():
    channels = np.random.default_rng(0).normal(0.5, 0.03, (128, 128, 8)).astype(np.float32)
    stains = disc(128, 0.08) | np.roll(disc(128, 0.08), 64, 1)
    channels[stains, :3] = 0.2, 0.62, 0.2  # As bright as the rest.
    maps, region = Material.from_channels(channels), disc(128, 0.12)
    shifts = patching.likely_shifts(maps, np.float32(region))
    assert len(shifts) >= 4
    assert not any(np.roll(stains, shift, (0, 1))[region].any() for shift in shifts)


def test_a_white_mask_redraws_all_and_a_black_one_is_refused(starter):
    parent = starter.generate(Recipe("cobblestone", size=(128, 64)))
    white, black = (encode_png(np.full((9, 9), value, np.float32)) for value in (1, 0))
    made = redraw(starter, parent, region=white)
    assert made.size == (128, 64) and np.abs(made.height - parent.height).mean() > 0.03
    with pytest.raises(MatsmithError, match="all black"):
        redraw(starter, parent, region=black)
    with pytest.raises(MatsmithError, match="origin must have"):
        starter.generate(replace(made.recipe, parameters={"origin": {}}), parent=parent, mask=white)
