"""Variants from pixels, on the starter."""

import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from matsmith import Engine, Material, MatsmithError, Recipe
from matsmith.contract.recipe import Role
from matsmith.engine import operations
from matsmith.evaluation.spectra import spectrum_gap
from matsmith.maps.photos import stored_photo
from matsmith.training.data import colours
from tests.support.controls import noise_for_redrawing

WORDS = ["red", "green", "blue", "yellow", "white", "black"]


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def png(values):
    Image.fromarray((values.clip(0, 1) * 255).astype(np.uint8)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize("strength", [0.5, 1.0])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("red brick wall", "green mossy bricks"),
        ("oak planks", "blue planks"),
        ("gravel", "white snow"),
    ],
)
def test_restyle_keeps_the_layout_and_takes_the_new_colour(starter, old, new, strength):
    parent = starter.generate(Recipe(old))
    made = starter.generate(Recipe(new, 1, operation="restyle", strength=strength), parent=parent)
    kept, mean = correlation(made.height, parent.height), made.basecolor.mean(axis=(0, 1))
    assert 0.7 <= kept < 0.999
    nearest = min(WORDS, key=lambda w: np.linalg.norm(colours.named(w) - colours.to_lab(mean)))
    assert nearest == new.split()[0]
    assert made.recipe.inputs["parent"] == parent.digest


@pytest.mark.parametrize("source", ["red brick wall", "oak planks"])
def test_what_the_model_adds_follows_the_layout_and_noise_does_not(starter, monkeypatch, source):
    """The layout itself is kept by a clamp. Two seeds agree on the rest only if they can see it."""
    recipe = Recipe(f"green {source.removeprefix('red ')}", operation="restyle")
    given = {"parent": starter.generate(Recipe(source))}

    def relief(seed, strength):
        made = starter.generate(replace(recipe, seed=seed, strength=strength), **given)
        return made.channels()[..., 3:6]

    def agreement():
        return correlation(*(relief(seed, 0.5) - relief(seed, 0) for seed in (1, 2)))

    assert agreement() > 0.25
    noise_for_redrawing(monkeypatch)
    assert agreement() < 0.1


def test_noise_is_not_more_like_this(starter, monkeypatch):
    parent = starter.generate(Recipe("red brick wall"))

    def distance():
        child = starter.generate(Recipe("red brick wall", 1, operation="vary"), parent=parent)
        return spectrum_gap(child.channels()[..., :5], parent.channels()[..., :5], 1)

    ours = distance()
    noise_for_redrawing(monkeypatch)
    assert ours < 2 < distance()


@pytest.mark.parametrize("operation", ["vary", "restyle"])
def test_saved_maps_replay_a_recipe(starter, tmp_path, operation):
    parent = starter.generate(Recipe("cobblestone", size=(128, 128)))
    child = starter.generate(Recipe("mossy stones", 1, operation=operation), parent=parent)
    parent.save(tmp_path / "parent")
    child.save(tmp_path / "child")
    recipe = Material.load(tmp_path / "child").recipe
    again = starter.generate(recipe, parent=Material.load(tmp_path / "parent"))
    assert np.array_equal(again.channels(), child.channels()) and again.recipe == recipe


def test_saved_maps_replay_a_bake_and_a_stored_photo_a_match(starter, tmp_path):
    exif = Image.Exif()
    exif[0x013B] = "An Owner"
    Image.effect_noise((2600, 2100), 40).convert("RGB").save(
        file := io.BytesIO(), "JPEG", exif=exif
    )
    draft = starter.generate(Recipe(operation="match", size=(64, 64)), image=file.getvalue())
    stored = stored_photo(file.getvalue())
    assert b"An Owner" in file.getvalue() and b"An Owner" not in stored
    assert starter.generate(draft.recipe, image=stored).digest == draft.digest
    baked = starter.refine(draft, 128)
    draft.save(tmp_path)
    assert (
        next(starter.run(baked.recipe, {Role.DRAFT: Material.load(tmp_path)})).digest
        == baked.digest
    )


def test_the_operation_in_the_docs_needs_no_other_file(starter, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/development.md").read_text("utf-8")
    (tmp_path / "patch.py").write_text(re.search("```python\n(.*?)```", page, re.DOTALL)[1])
    monkeypatch.setattr(operations, "__path__", [*operations.__path__, str(tmp_path)])
    parent, mask = starter.generate(Recipe("red brick wall")), np.zeros((256, 256))
    mask[:, :128] = 1
    sources = {Role.PARENT: parent, Role.MASK: png(mask)}
    made = next(starter.run(Recipe("green grass", operation="patch", strength=1), sources))
    inside, outside = made.basecolor[:, 24:104], made.height[:, 152:232]
    assert inside[..., 1].mean() > inside[..., 0].mean()
    assert correlation(outside, parent.height[:, 152:232]) > 0.95
    assert made.recipe.inputs.keys() == {"parent", "mask"}


def test_more_like_this_moves_further_with_strength(starter):
    parent = starter.generate(Recipe("cobblestone"))
    recipes = (Recipe("cobblestone", 1, operation="vary", strength=s) for s in (0.0, 0.5, 1.0))
    weak, middle, strong = (
        correlation(starter.generate(recipe, parent=parent).height, parent.height)
        for recipe in recipes
    )
    assert weak > 0.9 and weak > middle + 0.05 and middle > strong + 0.2


@pytest.mark.parametrize("quality", ["draft", "full"])
def test_the_published_layout_restyles_a_set_from_elsewhere(miniature, quality):
    parent = Material.from_channels(np.random.default_rng(0).random((64, 128, 8), np.float32))
    recipe = Recipe("moss", quality=quality, steps=2, operation="restyle")
    made = Engine(miniature, "cpu", decode="margin").generate(recipe, parent=parent)
    assert made.size == (128, 64) and correlation(made.height, parent.height) > 0.7


def test_a_missing_or_wrong_source_is_refused(starter):
    parent = Material.from_channels(np.full((64, 64, 8), 0.5, np.float32))
    for recipe, given, cause in (
        (Recipe("a", operation="restyle"), None, "needs a parent"),
        (Recipe("a", operation="match"), None, "needs a photo"),
        (Recipe("a", operation="vary", inputs={"parent": "0" * 64}), parent, "not the parent"),
        (Recipe("a"), parent, "takes no parent"),
        (Recipe("a", strength=0.5), None, "takes no strength"),
        (Recipe("a", operation="vary", strength=2), parent, "strength must be"),
        (Recipe("a", operation="../engine"), None, "must be one of generate, match"),
        (Recipe(operation="restyle"), parent, "prompt is empty"),
    ):
        with pytest.raises(MatsmithError, match=cause):
            starter.generate(recipe, parent=given)
