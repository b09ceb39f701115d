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

    def run(*arguments, command=("generate", "--model", "starter")):
        monkeypatch.setattr(sys, "argv", ["matsmith", *command, *arguments])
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


def test_refine_takes_the_model_and_the_prompt_from_the_record(generate, tmp_path):
    generate("sand", "--size", "256x128", "--seed", "3", "--out", "a")
    assert generate("a", "--size", "600", "--out", "b", command=["refine"])[0] == 0
    draft, baked = (json.loads((tmp_path / run / "sand.json").read_bytes()) for run in "ab")
    assert (baked["width"], baked["height"], baked["recipe"]["seed"]) == (600, 300, 3)
    assert (baked["model"], baked["depth"]) == (draft["model"], draft["depth"])
    status, _, err = generate("a", "--size", "600", "--out", "a", command=["refine"])
    assert (status, "already exists" in err) == (2, True)


def test_refine_takes_a_set_from_elsewhere(generate, tmp_path):
    (tmp_path / "Rock").mkdir()
    Image.effect_noise((96, 96), 20).convert("RGB").save(tmp_path / "Rock/ROCK_DIFF_1K.JPG")
    Image.new("RGB", (48, 48), (128, 100, 250)).save(tmp_path / "Rock/rock_nor_dx_1k.tif")
    arguments = "Rock", "--size", "256", "--model", "starter", "--out", "b"
    assert generate(*arguments, command=["refine"])[0] == 0
    normal = np.asarray(Image.open(tmp_path / "b/Rock_normal.png"))
    assert normal.shape == (256, 256, 3)
    assert normal[..., 1].mean() == pytest.approx(155, abs=1)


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
