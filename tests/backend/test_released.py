"""Folders that Matsmith 0.1 saved."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from matsmith import Engine, Material
from matsmith.contract.models import Origin
from matsmith.contract.record import Record
from tests.support.oracle import psnr
from tests.support.shared import shared

RELEASE = "14c1d5f"


def stored(name):
    return json.loads(next(shared(f"released/0.1/{name}").glob("*.json")).read_bytes())


@pytest.mark.parametrize("name", ["draft", "restyled"])
def test_a_folder_opens_whole(name):
    folder, old = shared(f"released/0.1/{name}"), stored(name)
    material = Material.load(folder)
    colour = np.asarray(Image.open(next(folder.glob("*_basecolor.png"))))
    assert np.array_equal((material.basecolor * 255).round(), colour)
    for key in ("prompt", "seed", "quality", "steps", "guidance", "operation"):
        assert getattr(material.recipe, key) == old["recipe"][key]
    assert material.recipe.parameters.get("strength") == old["recipe"]["strength"]
    assert (material.depth, material.model.origin) == (old["depth"], Origin.BUNDLED)
    assert material.statistics.colour == pytest.approx(old["statistics"]["colour"], abs=1e-3)


@pytest.fixture
def released_starter(tmp_path):
    """The starter of 0.1, as a model folder."""
    archive = tmp_path / "starter.zip"
    command = ["git", "archive", "-o", archive, f"{RELEASE}:backend/matsmith/starter"]
    if subprocess.run(command, cwd=Path(__file__).parents[2]).returncode:
        pytest.skip("needs a clone with its history")
    shutil.unpack_archive(archive, tmp_path / "starter")
    return Engine(tmp_path / "starter", "cpu")


def test_their_recipes_give_their_pictures(released_starter):
    starter = released_starter
    draft, child = (Material.load(shared(f"released/0.1/{n}")) for n in ("draft", "restyled"))
    assert psnr(starter.generate(draft.recipe).channels(), draft.channels()) > 30  # From bf16.
    assert psnr(starter.generate(child.recipe, parent=draft).channels(), child.channels()) > 30


def test_their_recipes_run_on_todays_starter(starter):
    draft, child = (Material.load(shared(f"released/0.1/{n}")) for n in ("draft", "restyled"))
    restyled = starter.generate(child.recipe, parent=draft)
    assert np.corrcoef(restyled.height.ravel(), draft.height.ravel())[0, 1] > 0.7


@pytest.mark.parametrize(
    ("name", "revision", "origin"),
    [
        ("starter", "1" * 16, "folder"),
        ("stablematerials", "1" * 16, "folder"),
        ("a/b", "1" * 40, "hub"),
    ],
)
def test_a_model_is_told_by_its_revision(name, revision, origin):
    old = stored("draft") | {"model": {"name": name, "revision": revision}}
    assert Record.from_json(json.dumps(old)).model.origin == origin
