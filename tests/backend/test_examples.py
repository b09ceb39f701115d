"""The manual's commands and its Python, run as they are written but for their sizes."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants
from PIL import Image

from matsmith import Material, Recipe
from matsmith.cli import main
from matsmith.evaluation import clip, report
from matsmith.training import pipeline
from tests.support.hub import serve

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *(f"docs/{file.name}" for file in sorted(ROOT.glob("docs/*.md")))]


def blocks(page, language=""):
    found = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)
    return [re.sub(r"\b(2048|4096)\b", "320", text) for kind, text in found if kind == language]


def commands(page):
    text = "".join(blocks(page)).replace("\\\n", " ")
    if shorthand := re.search(r'^train="(.*)"\n', text, re.M):
        text = text.replace("$train", shorthand[1])
    lines = re.findall(r"^(?:accelerate launch .*?-m )?matsmith (.*)", text, re.M)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture
def desk(starter, tmp_path, monkeypatch):
    """The files that the examples speak of, and the starter on a stand-in for the hub."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MATSMITH_CACHE", str(tmp_path / "cache"))  # It has the published name.
    for name in ("Bricks025", "LIBRARY/a", "LIBRARY/b"):
        starter.generate(Recipe(name, size=(64, 64))).save(name, "set")
    shutil.copytree("LIBRARY", "materials/512")
    Image.effect_noise((300, 200), 40).convert("RGB").save("photo.jpg")
    for name in ("mask.png", "sketch.png"):
        Image.radial_gradient("L").point(lambda n: 255 * (n < 120)).save(name)
    Path("materials/index.csv").write_text("id,caption\na,brick\nb,sand\n")
    Path("prompts.csv").write_text("prompt\nsand\n")
    Path("prompts.txt").write_text("sand\n")
    with serve(starter.checkpoint.folder("vae").parent) as hub:
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hf"))
        yield


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_the_commands(page, desk, starter, monkeypatch):
    """Hours of training and measuring are stopped where they begin. Other tests run them small."""
    begun = []
    idle = {
        name: pipeline.Step(begun.append, on_request=s.on_request)
        for name, s in pipeline.STAGES.items()
    }
    monkeypatch.setattr(pipeline, "STAGES", idle)
    monkeypatch.setattr(pipeline, "CLIP_PARTS", {})
    monkeypatch.setattr(report, "evaluate", lambda *given, **_: begun.append(given) or "")
    monkeypatch.setattr(clip, "Judge", lambda *_: None)
    if page != "docs/cli.md":
        starter.generate(Recipe("brick", size=(64, 64))).save("brick")
    for arguments in commands(page):
        begun.clear()
        monkeypatch.setattr(sys, "argv", ["matsmith", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        assert stop.value.code == 0, arguments
        out = Path(arguments[arguments.index("--out") + 1])
        assert begun or list(out.rglob("*_normal.png")), arguments


def test_the_python(desk):
    (example,) = blocks("docs/cli.md", "python")
    exec(example, names := {})
    assert Material.load("brick").size == (320, 320)
    assert len(list(Path().glob("rock-*"))) == 4 and list(Path("unreal").glob("T_*_orm.png"))
    assert names["matched"].recipe.parameters["strength"] == 0.3
