import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from matsmith import Recipe
from matsmith.cli import main
from matsmith.training import pipeline
from tests.support import walls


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


@pytest.mark.parametrize(
    "command",
    [
        "refine sets/a --size 160 --detail 0",
        "export sets/a --preset gltf",
        "generate --like sets/a --size 64 --model starter",
        "train sets --stage text",
    ],
)
def test_a_command_says_which_file_became_which_map(generate, tmp_path, monkeypatch, command):
    monkeypatch.setitem(pipeline.STAGES, "text", pipeline.Step(lambda _: None))
    (tmp_path / "sets").mkdir()
    maps = walls.wall()[0]
    for name in "ab":
        walls.save({"albedo": maps["basecolor"], "disp": maps["height"]}, tmp_path / "sets" / name)
    walls.save({"specular": maps["metallic"]}, tmp_path / "sets/a")
    status, out, err = generate("--out", "x", command=command.split())
    assert status == 0 and "Wall_" not in out
    for line in ("Base colour: Wall_albedo.png", "Height: Wall_disp.png", "Roughness: none"):
        assert line in err
    assert err.count("Left out") == err.count("Left out: Wall_specular.png") == 1


def test_the_options_and_a_batchs_columns_make_the_same_materials(generate, tmp_path):
    (tmp_path / "list").mkdir()
    Image.linear_gradient("L").point(lambda n: 255 * (n % 128 > 20)).save("list/lines.png")
    generate("sand", "--size", "64", "--out", "list/sand")
    rows = {
        "laid": {"prompt": "oak", "pattern": "Running", "rows": "4", "joint": "0.2"},
        "sketched": {"prompt": "oak", "pattern": "lines.png"},
        "mixed": {"prompt": "oak", "mix": "moss", "amount": "0.25"},
        "redrawn": {"redraw": "sand", "mask": "lines.png"},
    }
    columns = sorted({column for row in rows.values() for column in row})
    table = [[name, *(row.get(column, "") for column in columns)] for name, row in rows.items()]
    (tmp_path / "list/a.csv").write_text("\n".join(map(",".join, [["name", *columns], *table])))
    batch = ["batch", "list/a.csv", "--model", "starter", "--size", "64", "--out", "all"]
    assert generate(command=batch)[0] == 0
    for name, row in rows.items():
        paths = {k: f"list/{v}" if v in ("sand", "lines.png") else v for k, v in row.items()}
        options = [paths.pop("prompt", ""), *(f"--{k}={v}" for k, v in paths.items())]
        assert generate(*options, "--size", "64", "--name", name, "--out", name)[0] == 0
        for file in (tmp_path / name).iterdir():
            assert file.read_bytes() == (tmp_path / f"all/{name}_0" / file.name).read_bytes()
    assert json.loads((tmp_path / "redrawn/redrawn.json").read_text())["recipe"]["prompt"] == "sand"
    assert generate(command=batch)[0] == 0
    Image.linear_gradient("L").save("list/lines.png")
    status, _, err = generate(command=batch)
    assert status == 2 and err.count("holds another material") == 2


def test_a_fine_tune_called_starter_is_not_taken_for_the_bundled_one(generate, miniature, tmp_path):
    shutil.copytree(miniature, tmp_path / "studio/starter", copy_function=shutil.copyfile)
    model = "--model", "studio/starter"
    generate("slate", "--size", "64", *model, "--out", "a", command=["generate"])
    status, _, err = generate("a", "--size", "128", "--out", "b", command=["refine"])
    assert status == 2 and "in the folder 'starter'" in err and not (tmp_path / "b").exists()
    assert generate("a", "--size", "128", *model, "--out", "b", command=["refine"])[0] == 0
    draft, baked = ((tmp_path / run / "slate.json").read_text() for run in "ab")
    assert json.loads(baked)["model"] == json.loads(draft)["model"] and "studio" not in baked


def test_an_edited_folder_exports_at_the_colour_asked_for(generate, tmp_path):
    generate("black slate", "--size", "64", "--out", "a")
    Image.effect_noise((64, 64), 8).convert("RGB").save(tmp_path / "a/black_slate_basecolor.png")
    generate("a", "--preset", "gltf", "--colour", "#606060", "--out", "b", command=["export"])
    exported = np.asarray(Image.open(tmp_path / "b/black_slate_basecolor.png"))
    assert exported.mean() == pytest.approx(0x60, abs=2)


@pytest.mark.parametrize(
    "exhaust",
    [
        lambda: torch.empty(2**60, dtype=torch.uint8),
        lambda: np.empty(2**60, np.uint8),
        lambda: cv2.resize(np.zeros((2, 2)), (2**28, 2**28)),
    ],
    ids=["torch", "numpy", "OpenCV"],
)
def test_running_out_of_memory_is_one_line(generate, monkeypatch, exhaust):
    monkeypatch.setattr(torch.nn.functional, "conv2d", lambda *_, **__: exhaust())
    status, _, err = generate("sand", "--out", "x", "--precision", "fp32", "--device", "cpu")
    assert (status, len(err.splitlines())) == (2, 1) and "not enough memory" in err


def test_a_killed_runs_staging_folder_is_cleared_and_a_live_ones_is_not(generate, tmp_path):
    code = (
        "import pathlib, sys; from matsmith.contract.files import write_files;"
        "pathlib.Path.replace = lambda *_: (print(flush=True), sys.stdin.read());"
        "write_files(pathlib.Path('x'), {'a': b'half'}, overwrite=True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as writer:
        writer.stdout.readline()
        assert generate("sand", "--size", "64", "--out", "x")[0] == 0
        assert len(list(tmp_path.glob("x/.*/a"))) == 1
        writer.kill()
    assert generate("slate", "--size", "64", "--out", "x")[0] == 0
    assert not list(tmp_path.glob("x/.*"))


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
        (["a", "--pattern", "herring"], "one of running, stack"),
        (["a", "--pattern", "absent.png"], "absent.png cannot be read"),
        (["a", "--pattern", __file__], "sketch is damaged"),
        (["a", "--pattern", "running", "--rows", "7"], "nearest that can is 8 rows"),
        (["a", "--pattern", "stack", "--mix", "b"], "only one of --pattern and --mix"),
        (["a", "--rows", "6"], "--rows needs --pattern"),
        (["a", "--mask", "m.png"], "--mask needs --redraw or --mix"),
        (["--redraw", "."], "--redraw needs --mask"),
        (["--pattern", "stack"], "prompt is empty"),
        (["a", "--mix", ""], "two prompts"),
        (["a", "--mix", "b", "--amount", "2"], "amount must be"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(generate, tmp_path, arguments, cause):
    status, out, err = generate("--out", "x", *arguments)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err
    assert not list(tmp_path.iterdir())
