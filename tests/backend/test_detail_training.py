"""The detail stage and its data."""

import json
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from benchmarks.detail import ROUGH, SMOOTH
from matsmith import Engine, Material
from matsmith.contract.recipe import refining
from matsmith.contract.surfaces import BUNDLED_FOLDER
from matsmith.maps.io.library import list_sets, split
from matsmith.maps.resizing import resize
from matsmith.training import loop
from matsmith.training.config import read_config
from matsmith.training.data import views
from matsmith.training.data.swatches import Swatch, make_views
from matsmith.training.pipeline import train_checkpoint
from tests.support.shared import shared


def test_a_studio_teaches_the_detail_network_its_own_scans(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    for name in ("Felt_01", "Cork_02", "Tweed_03"):
        scan = resize(rng.random((96, 96, 8), np.float32), 128, 128) * 0.2 + 0.4
        Material.from_channels(scan).save(tmp_path / "scans" / name)
    (config := tmp_path / "a.toml").write_text("data.held_out = 0.0\nstages.detail.steps = 4")
    train = partial(
        train_checkpoint, tmp_path / "scans", config=config, only=["detail"], device="cpu"
    )
    train(tmp_path / "whole")
    steps, step = [], loop.Optimiser.step
    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    monkeypatch.setattr(
        loop.Optimiser, "step", lambda *a: steps.append(step(*a)) or 1 / (len(steps) - 3)
    )
    with pytest.raises(ZeroDivisionError):
        train(tmp_path / "broken")
    train(tmp_path / "broken")
    file = "detail/diffusion_pytorch_model.safetensors"
    ours, resumed = (load_file(tmp_path / run / file) for run in ("whole", "broken"))
    torch.testing.assert_close(ours, resumed, rtol=0, atol=0)
    bundled = load_file(BUNDLED_FOLDER / file)["high.weight"]
    assert 0 < (ours["high.weight"] - bundled).abs().max() < 0.01
    draft = Material.load(tmp_path / "scans/Felt_01")
    engine = Engine(tmp_path / "whole", "cpu")
    assert engine.crop(refining(None, draft.size, 512, prompt="cork"), draft)[1] == ["Cork 02"]
    assert engine.refine(draft, 256, refiner="detail", surface="felt_01").model.name == "whole"


def test_the_bundled_detail_network_saw_none_of_the_sets_that_judge_it():
    sets = list_sets(shared("materials"), shared("materials/index.csv"))
    groups = {entry.name: entry.group for entry in sets}
    swatches = json.loads((BUNDLED_FOLDER / "detail/config.json").read_text())["swatches"]
    seen = {groups[name.partition("@")[0]] for name in swatches}
    assert not seen & {groups[name] for name in ROUGH + SMOOTH}
    unseen = {entry.name for entry in split(sets)[1]} | set(read_config("detail").detail.held_out)
    assert unseen >= {*ROUGH, *SMOOTH}


def test_a_flipped_crop_is_the_crop_of_the_flipped_scan():
    scan = resize(np.random.default_rng(0).random((24, 40, 8), np.float32), 128, 128) * 0.4 + 0.3
    turned = [views.turn(each, n) for each in (scan, views.mirror(scan)) for n in range(4)]
    wanted = [make_views(each, lambda x: x) for each in turned]
    square = {key: wanted[0][f"{key[:-1]}0"] for key in wanted[0]}  # No view is at an angle.
    torch.manual_seed(0)
    found = set()
    for _ in range(40):
        crop = Swatch(square).crop(32, soft=False)
        (number,) = [
            n for n, w in enumerate(wanted) if (w["inputs0"] - crop.inputs).abs().max() < 0.02
        ]
        assert (wanted[number]["missing0"] - crop.missing).abs().max() < 1e-3
        found.add(number)
    assert len(found) == 8
