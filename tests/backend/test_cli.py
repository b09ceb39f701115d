import json
import sys

import numpy as np
import pytest
from PIL import Image

from matsmith import Recipe
from matsmith.cli import main


@pytest.fixture
def generate(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["matsmith", "generate", "--model", "starter", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_one_material_goes_into_the_folder_and_matches_the_api(generate, starter, tmp_path):
    status, out, _ = generate("oak planks", "--out", "x", "--seed", "4", "--size", "256x128")
    assert status == 0
    assert json.loads((tmp_path / out.strip()).read_bytes())["recipe"]["seed"] == 4
    expected = starter.generate(Recipe("oak planks", seed=4, size=(256, 128))).basecolor
    saved = np.asarray(Image.open(tmp_path / "x/oak_planks_basecolor.png")) / 255
    np.testing.assert_allclose(saved, expected, atol=0.6 / 255)
    assert Image.open(tmp_path / "x/oak_planks_preview.png").mode == "RGBA"


def test_variants_get_a_folder_each_and_text_stays_text(generate, tmp_path):
    assert generate('../"moss" $(x) \U0001f33f', "--out", "x", "--variants", "2")[0] == 0
    records = sorted(file.relative_to(tmp_path).as_posix() for file in tmp_path.rglob("*.json"))
    assert records == ["x/moss_x_0/moss_x.json", "x/moss_x_1/moss_x.json"]


def test_an_image_alone_is_a_prompt(generate, tmp_path):
    Image.new("RGB", (90, 60), (40, 70, 160)).save(tmp_path / "sky.jpg")
    assert generate("--image", "sky.jpg", "--out", "x")[0] == 0
    red, _, blue = np.asarray(Image.open(tmp_path / "x/sky_basecolor.png")).mean(axis=(0, 1))
    assert blue > red + 50


def test_earlier_files_stay_unless_asked(generate, tmp_path):
    (tmp_path / "sand.json").write_text("mine")
    status, _, err = generate("sand", "--out", ".")
    assert (status, (tmp_path / "sand.json").read_text()) == (2, "mine")
    assert "already exists" in err
    assert generate("sand", "--out", ".", "--overwrite")[0] == 0
    assert "sand" in (tmp_path / "sand.json").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "prompt is empty"),
        (["a", "--size", "big"], "size"),
        (["a", "--size", "9000"], "width"),
        (["a", "--seed", "-1"], "seed"),
        (["a", "--variants", "0"], "variant count"),
        (["a", "--quality", "best"], "quality"),
        (["a", "--negative", "moss"], "full quality"),
        (["a", "--model", "nope"], "no model 'nope'"),
        (["a", "--device", "tpu"], "device"),
        (["a", "--precision", "int4"], "precision"),
        (["a", "--image", "absent.png"], "absent.png"),
        (["a", "--image", __file__], "image is damaged"),
        (["a", "--out", f"{__file__}/x"], "is a file"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(generate, tmp_path, arguments, cause):
    status, out, err = generate("--out", "x", *arguments)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err
    assert not list(tmp_path.iterdir())
