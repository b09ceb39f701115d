"""The published architecture, with random weights."""

import json
import shutil

import numpy as np
import pytest
import torch

from benchmarks.baseline import Baseline
from benchmarks.full_size import write_checkpoint
from benchmarks.speed import count_teraflop
from matsmith import Engine, Recipe
from tests.support.shared import shared


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = write_checkpoint(tmp_path_factory.mktemp("full-size"))
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("part", ["unet_lcm", "vae", "text_encoder"])
def test_the_configs_are_the_published_ones(folder, part):
    ours, published = (
        json.loads((root / part / "config.json").read_bytes())
        for root in (folder, shared("reference/published"))
    )
    notes = {"torch_dtype", "transformers_version", "dropout"}
    keys = [key for key in published if not key.startswith("_") and key not in notes]
    assert {key: ours.get(key) for key in keys} == {key: published[key] for key in keys}


def test_it_generates_at_512(folder):
    recipe = Recipe("red brick wall", steps=2)  # The parity cases cover the four.
    material = Engine(folder, "cpu", decode="circular").generate(recipe)
    assert material.basecolor.shape == (512, 512, 3)
    assert material.basecolor.std() > 0.01
    assert len(np.unique((material.height * 65535).round())) > 10_000  # Not terraced by bf16.


def test_the_baseline_does_the_published_amount_of_work(folder):
    baseline = Baseline(folder, "unet_lcm", torch.device("cpu"), torch.float32)
    assert count_teraflop(baseline) == pytest.approx(8.25, rel=0.03)
