"""From Set Up to Remove on Windows, for a user with a long name. The tests run in order."""

import importlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import bpy
import numpy as np
import psutil
import pytest
from PIL import Image

from tests.support import hub, scenes
from tests.support.scenes import generate, press, shown

MAX_PATH = 259
SYSTEM = Path(os.environ["SYSTEMROOT"], "System32")
long = pytest.mark.long


@pytest.fixture(autouse=True)
def plane(addon):
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.mesh.primitive_plane_add(size=2)


def running(home):
    """The programs that were started from the folder."""
    found = (each.info["exe"] or "" for each in psutil.process_iter(["exe"]))
    return [Path(exe).name for exe in found if Path(exe).is_relative_to(home.root)]


def test_without_microsofts_runtime_it_says_so_before_any_download(addon, home):
    assert len(str(home.root)) == addon.runtime.home.MAX_WINDOWS_PATH
    assert not str(home.root).isascii()
    (SYSTEM / "msvcp140.dll").unlink()
    with pytest.raises(RuntimeError, match=r"Visual C\+\+.*vc_redist"):
        bpy.ops.matsmith.set_up(model="starter")
    assert not home.root.exists()
    for library in Path(sys.base_prefix).glob("*140*.dll"):  # As Microsoft's installer would.
        shutil.copyfile(library, SYSTEM / library.name)


def test_cancel_ends_a_set_up_and_remove_clears_it_away(home, queue, run_timer):
    press("set_up", model="starter")
    run_timer(lambda: queue.running and queue.running.progress.done > 10**6)  # Bytes unpacked.
    assert running(home) == ["uv.exe"]
    bpy.ops.matsmith.cancel(job=-1)
    run_timer()
    assert not (running(home) or home.proof() or queue.notices)
    bpy.ops.matsmith.remove()
    assert not home.root.exists()


def test_set_up(addon, home, queue):
    bpy.ops.matsmith.set_up(model="starter")
    assert home.proof()["device"] == "cpu" and not home.proof()["faults"]
    # Wine has no limit on paths, so we count. Python writes bytecode under a longer name first.
    spare = {".py": 0, ".pyd": 0, ".dll": 0, ".pyc": len(f".{2**47}")}
    files = (f"{parent}\\{n}" for parent, _, names in os.walk(home.environment) for n in names)
    lengths = [len(f) + spare[kind] for f in files if (kind := Path(f).suffix) in spare]
    assert len(lengths) > 1000 and max(lengths) + len(".new") <= MAX_PATH


def test_generate_cancel_bake_and_export(queue, run_timer, documents):
    material = generate("ziegelrote Wand, 赤レンガ")
    assert scenes.pixels(shown(material, "basecolor")).std() > 0.01
    worker, kept = queue.client.process.pid, len(material.matsmith.variants)

    job = press("generate", prompt="moss", model="starter", quality="full", variants=8)
    run_timer(lambda: job.progress.stage.startswith("Generating"))
    bpy.ops.matsmith.cancel()
    run_timer()
    assert len(material.matsmith.variants) == kept
    assert not any(notice.is_error for notice in queue.notices)

    bpy.ops.matsmith.bake(size=512)
    bpy.ops.matsmith.export(preset="materialx", folder=str(documents / "Exporté 書き出し"))
    assert scenes.exported(documents / "Exporté 書き出し", "height").shape == (512, 512)
    assert queue.client.process.pid == worker


@long
def test_a_4k_bake_tiles_and_is_saved_and_rendered(queue, documents):
    generate()
    bpy.ops.matsmith.bake(size=4096)
    material = scenes.reopen(documents / "Cour intérieure 中庭.blend")
    height = scenes.pixels(shown(material, "height"))[..., 0]
    steps = np.abs(height - np.roll(height, 1, axis=1)).mean(axis=0)
    assert height.shape == (4096, 4096) and 0 < steps[0] <= steps[1:].max()
    scenes.look_down(side=32)
    scenes.sun()
    assert scenes.render(documents / "中庭.exr").std() > 0.005


@long
def test_files_go_out_and_come_back(queue, documents):
    """Each library that opens a file has its own way with a path outside the code page."""
    material = generate()
    before = scenes.pixels(shown(material, "basecolor"))
    Image.fromarray((before * 255).astype("u1")).save(photo := documents / "写真.jpg")
    bpy.ops.matsmith.export(preset="materialx", folder=str(documents / "往復"))
    (folder,) = (documents / "往復").iterdir()
    (height,) = folder.glob("*_height.png")
    image = bpy.data.images.load(str(height))
    assert image.size[0]  # Reads it, while it is there.
    height.unlink()
    image.file_format = "OPEN_EXR"
    image.save(filepath=str(height.with_suffix(".exr")))
    bpy.ops.matsmith.import_set(path=str(folder))
    assert len(material.matsmith.variants) == 2
    assert np.abs(scenes.pixels(shown(material, "basecolor")) - before).max() < 2 / 255
    assert scenes.pixels(shown(material, "height")).std() > 0.01
    generate(image=str(photo), photo_mode="match")
    assert len(material.matsmith.variants) == 3
    bpy.ops.matsmith.export_scene(filepath=str(scene := documents / "往復" / "中庭.glb"))
    assert scene.read_bytes().count(b"\x89PNG") >= 2


@long
def test_a_worker_that_is_dismissed_in_mid_job_leaves(home, queue, run_timer):
    """As one is that does not heed Cancel. Nothing kills it here."""
    job = press("generate", prompt="moss", model="starter", quality="full", variants=8)
    run_timer(lambda: job.progress.stage.startswith("Generating"))
    worker = queue.client.process
    queue.jobs.clear()
    queue.stop()
    assert worker.wait(60) == 0 and not running(home)


@long
def test_a_model_is_downloaded_into_the_folder(home, queue, monkeypatch):
    starter = Path(sys.modules["matsmith"].__file__).with_name("starter")
    with hub.serve(starter) as stand_in:
        monkeypatch.setenv("HF_ENDPOINT", stand_in.url)
        material = generate(model="gvecchio/StableMaterials-ab")
    assert scenes.pixels(shown(material, "basecolor")).std() > 0.01
    assert 200 < max(len(str(file)) for file in (home.root / "models").rglob("*")) <= MAX_PATH


@long
def test_the_runtime_that_is_checked_is_all_that_the_packages_need(addon, home):
    """Wine brings its own of each, so a run would not show one that is missing."""
    libraries = [f for f in home.environment.rglob("*") if f.suffix in (".dll", ".pyd")]
    needed = {
        name.decode()
        for data in map(Path.read_bytes, libraries)
        for end in re.finditer(rb"140\w*\.dll", data)  # Far quicker than the whole pattern.
        for name in re.findall(rb"[a-z]+140\w*\.dll", data[end.start() - 9 : end.end()].lower())
    }
    system = importlib.import_module(f"{addon.runtime.__name__}.system")
    assert needed - {file.name.lower() for file in libraries} == set(system.VC_RUNTIME)


@long
def test_repair_mends_a_package_while_the_worker_runs(home, queue):
    generate()
    damaged = home.environment / "Lib/site-packages/typer/main.py"
    whole = damaged.read_bytes()
    damaged.write_text("damaged (")
    bpy.ops.matsmith.repair()
    assert damaged.read_bytes() == whole
    assert [each.name for each in (home.root / "env").iterdir()] == [home.environment.name]
    assert re.findall(r"cache clean (.*?) *\n", queue.log.read_text("utf-8")) == ["typer"]
    generate()


def test_remove_leaves_another_blenders_generator_whole(addon, home, queue):
    with subprocess.Popen(addon.jobs.launching.worker().command, stdin=subprocess.PIPE):
        with pytest.raises(RuntimeError, match="Another Blender is using"):
            bpy.ops.matsmith.remove()
        assert home.proof()


@long
def test_remove_takes_everything_while_the_worker_runs(addon, home, queue):
    queue.stop()
    queue.client = addon.jobs.client.Client(addon.jobs.launching.worker(), queue.log)
    assert running(home) == ["python.exe"]
    bpy.ops.matsmith.remove()
    assert not running(home)
    assert {each.name for each in home.root.glob("*")} <= {"paths"}
