import math
import os
import re
import subprocess
import sys

import numpy as np
import pytest
import torch

from matsmith import Material
from matsmith.contract.progress import ignore
from matsmith.evaluation import measures, report
from matsmith.evaluation.report import ALL_PROMPTS, FAMILIAR
from matsmith.maps.io.library import list_sets
from matsmith.maps.resizing import resize
from matsmith.maps.traits import straightness
from tests.support.controls import noise_for_the_unet
from tests.support.shared import shared, unavailable

# The real command with a small random CLIP, on the first prompts.
WITH_CLIP = """
import json, pathlib, sys, safetensors.torch
import open_clip, matsmith.cli, matsmith.evaluation.report as report
config = {
    "embed_dim": 16,
    "vision_cfg": {"image_size": 32, "layers": 1, "width": 64, "patch_size": 16},
    "text_cfg": {"width": 16, "heads": 1, "layers": 1},
}
pathlib.Path("open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
safetensors.torch.save_model(open_clip.CLIP(**config), "open_clip_model.safetensors")
report.FAMILIAR = dict(list(report.FAMILIAR.items())[:4])
report.ALL_PROMPTS, report.VARIED_PROMPTS = [*report.FAMILIAR, "cork"], 1
report.UNSEEN, report.adherence.BAKE_FACTOR = {"soot": ["black"]}, 2
matsmith.cli.main()
"""


def test_the_command_writes_a_table_and_sheets(tmp_path):
    if not os.environ.get("MATSMITH_OPEN_CLIP"):
        unavailable("needs open_clip, which build.py test installs")
    rng = np.random.default_rng(0)
    for name in "abc":
        Material.from_channels(resize(rng.random((16, 16, 8), np.float32), 64, 64)).save(
            tmp_path / "sets" / name
        )
    (tmp_path / "index.csv").write_text("id,caption,category\na,x,brick\nb,x,brick\nc,x,brick")
    options = "--model starter --data sets --index index.csv --clip local-dir:. --out out".split()  # noqa: SIM905
    variables = os.environ | {"PYTHONPATH": os.environ["MATSMITH_OPEN_CLIP"]}
    command = [sys.executable, "-c", WITH_CLIP, "evaluate", *options]
    subprocess.run(command, cwd=tmp_path, env=variables, check=True)
    rows = [line.split(" | ") for line in (tmp_path / "out/table.md").read_text().splitlines()]
    table = {row[0][2:]: row[1] for row in rows}
    for subject in ("4 familiar prompts", "1 held-out captions", "1 bakes at 512"):
        figures = table[f"CLIP Score, IQA, own prompt first: {subject}"]
        score, quality, first = map(float, figures.split(", "))
        assert 0 <= score <= 100 and 0 <= quality <= 1 and 0 <= first <= 4
    assert table["Mean colour fits, 1 unseen prompts"] == "1"
    assert "Category match, 3 prompts" in table
    assert len([name for name in table if name.startswith("RMSE")]) == 5
    assert len(list((tmp_path / "out").glob("*.jpg"))) == 5


def test_category_match_tells_the_starter_from_noise(starter, tmp_path, monkeypatch):
    sets = list_sets(shared("materials/512"), shared("materials/index.csv"))
    wanted = {"old red brick wall": "brick", "oak tree bark": "bark", "fresh lawn": "grass"}
    wanted |= {"driveway gravel": "gravel", "white subway tiles": "tiles"}
    kinds = [[entry for entry in sets if entry.category == kind] for kind in wanted.values()]
    library = [entry for kind in kinds for entry in kind[1:4]], [kinds[0][0]]
    for name, value in (("FAMILIAR", wanted), ("ALL_PROMPTS", [*wanted, "cork"])):
        monkeypatch.setattr(report, name, value)
    monkeypatch.setattr(report, "VARIED_PROMPTS", 1)
    monkeypatch.setattr(report, "UNSEEN", {"soot": ["black"]})

    def match():
        table = report.evaluate(starter, library, None, tmp_path, ignore, overwrite=True)
        return int(re.search(r"Category match, 5 prompts \| (\d+)%", table)[1])

    assert match() >= 80
    noise_for_the_unet(monkeypatch)
    assert match() <= 40


def test_the_prompts_are_80_and_none_is_a_caption():
    sets = list_sets(shared("materials/512"), shared("materials/index.csv"))
    assert len(set(ALL_PROMPTS)) == 80 and len(FAMILIAR) == 40
    assert not {entry.caption for entry in sets} & FAMILIAR.keys()
    assert set(FAMILIAR.values()) <= {entry.category for entry in sets}


def test_the_measures_on_known_values():
    east, north = torch.eye(2)
    images = torch.stack([east * 3, east + north, -east])
    assert measures.clip_score(images, east.expand(3, 2)) == pytest.approx((100 + 70.711) / 3, 1e-4)
    assert measures.ranked_first(images, torch.stack([east, north * 9, east + north])) == 1
    leaning = torch.tensor([[0.71, 0.70]])
    wanted = 1 / (1 + math.exp(-1 / math.hypot(0.71, 0.70)))
    assert measures.clip_iqa(leaning, east, north) == pytest.approx(wanted, 1e-4)
    assert measures.diversity(torch.stack([east, east, north])) == pytest.approx(2 / 3)
    error = np.zeros((2, 2, 8), np.float32)
    error[0, 0, 3], error[..., 7] = 0.8, 0.1
    assert measures.rmse(error, error * 0) == pytest.approx([0, 0.8 / 8**0.5, 0, 0, 0.1])
    rows, columns = np.mgrid[:64, :64]
    assert straightness(np.sin(rows)) == pytest.approx(1)
    assert straightness(np.sin(rows + columns)) < 0.01
    classifier = measures.Classifier(torch.stack([east, east, north]), ["a", "a", "b"])
    assert classifier.predict(torch.stack([north, east])) == ["b", "a"]
