"""Set Up for real, under a home folder with spaces and accents. The tests run in order."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import bpy
import psutil
import pytest

from buildlib import package
from tests.support import scenes

DROPPED = ("MATSMITH_WORKER", "MATSMITH_CACHE", "XDG_DATA_HOME", "HF_HOME", "HF_HUB_CACHE")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("set-up") / "Zoë Müller's hôme"


@pytest.fixture(scope="module")
def root(home):
    return home / ".local/share/Matsmith"


@pytest.fixture(scope="module")
def blender(archive, home):
    def start(*steps, version="a", zip_path=archive, **more):
        (profile := home / version).mkdir(parents=True, exist_ok=True)
        variables = {k: v for k, v in os.environ.items() if k not in DROPPED} | {
            "HOME": str(home),
            "BLENDER_USER_RESOURCES": str(profile),
            "PATH": f"{Path(os.environ['MATSMITH_WORKER'].split()[0]).parent}:{os.environ['PATH']}",
            # uv's own Python is out of reach, so one on the machine has to serve.
            "UV_PYTHON_INSTALL_MIRROR": (home / "no-mirror").as_uri(),
        }
        command = [sys.executable, "-m", "tests.support.newcomer", zip_path, *steps]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return psutil.Popen(command, env=variables | more, text=True, **pipes)

    return start


def until(process, text):
    said = []
    for line in process.stdout:
        said.append(line)
        if text in line:
            return line
    pytest.fail("".join(said[-30:]))


def finish(process):
    output = process.communicate(timeout=600)[0]
    assert process.returncode == 0, output[-3000:]
    return output


def kill(process):
    """Returns what outlives it by 5 s."""
    children = process.children(recursive=True)
    assert children
    process.kill()
    process.communicate()
    _, alive = psutil.wait_procs(children, timeout=5)
    return [child for child in alive if child.status() != psutil.STATUS_ZOMBIE]


def test_killed_midway_it_recovers_with_two_blenders_at_once(blender, root):
    first = blender("online", "set_up")
    until(first, "Installing packages")
    assert not kill(first)
    assert not list(root.glob("env/*/matsmith.json"))

    second = blender("online", "set_up")
    until(second, "Installing packages")
    third = blender("online", "set_up", "generate", "linger", version="b")
    until(third, "Waiting for another Blender")
    assert "device: " in finish(second)
    assert until(third, "material:") == "material: (256, 256)\n"
    until(third, "worker:")
    until(third, "Generating")
    assert not kill(third)
    (receipt,) = root.glob("env/*/matsmith.json")
    assert json.loads(receipt.read_text())["draft_seconds"] > 0


def test_another_blender_and_a_newer_addon_need_no_network(blender, archive, root, tmp_path):
    with zipfile.ZipFile(archive) as old, zipfile.ZipFile(tmp_path / "new.zip", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name) + b"\n# Newer.\n" * (name == "constraints.txt"))
    output = finish(blender("generate", version="c", zip_path=tmp_path / "new.zip"))
    assert "material: (256, 256)" in output and "device: None" not in output
    assert len(list(root.glob("env/*/matsmith.json"))) == 2


def test_repair_with_no_network_leaves_the_generator_working(blender, root):
    """Online access is allowed, but uv can neither download nor fall back on its cache."""
    repair = blender("online", "repair", UV_OFFLINE="1", UV_NO_CACHE="1")
    assert "could not be installed" in repair.communicate(timeout=600)[0]
    assert len(list(root.glob("env/*/matsmith.json"))) == len(list(root.glob("env/*"))) == 2
    assert "material: (256, 256)" in finish(blender("generate"))


def test_repair_mends_and_remove_takes_only_what_is_ours(blender, root):
    for file in root.glob("env/*/lib/*/site-packages/typer/main.py"):
        file.write_text("damaged (")
    (root / "notes.txt").write_text("mine")
    finish(blender("online", "repair", "remove"))
    assert [file.name for file in root.iterdir()] == ["notes.txt"]


def test_set_up_asks_for_online_access_and_a_folder_of_its_own(addon, plane, monkeypatch, tmp_path):
    monkeypatch.delenv("MATSMITH_WORKER")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    preferences = addon.preferences.current()
    with pytest.raises(RuntimeError, match="online access is off"):
        bpy.ops.matsmith.set_up(model="starter")
    preferences.folder = str(tmp_path / "big disk")
    assert preferences.folder == str(tmp_path / "big disk/Matsmith")
    (tmp_path / "big disk/Matsmith/models").mkdir(parents=True)
    with scenes.online(), pytest.raises(RuntimeError, match="is not Matsmith's"):
        bpy.ops.matsmith.set_up(model="starter")
    preferences.folder = str(tmp_path / ("deep" * 20))
    with monkeypatch.context() as windows, pytest.raises(Exception, match="Windows' limit"):
        chosen = addon.runtime.home.Home.current()
        windows.setattr(sys, "platform", "win32")
        chosen.check()


def test_the_index_offers_a_zip_for_each_platform_and_blender_installs_from_it(tmp_path):
    *zips, index = package.build_repository()
    programs = [[n for n in zipfile.ZipFile(each).namelist() if "/uv-" in n] for each in zips]
    assert all(tag in n for (n,), tag in zip(programs, ("win_", "linux", "macosx"), strict=True))
    script = f"""
import bpy
bpy.context.preferences.extensions.repos.new(module="ours", remote_url={index.as_uri()!r})
number = len(bpy.context.preferences.extensions.repos) - 1
bpy.context.preferences.system.use_online_access = True
bpy.ops.extensions.repo_sync(repo_index=number)
bpy.ops.extensions.package_install(repo_index=number, pkg_id="matsmith")
print("installed:", hasattr(bpy.types.Material, "matsmith"))
bpy.ops.preferences.addon_disable(module="bl_ext.ours.matsmith")
"""
    variables = os.environ | {"BLENDER_USER_RESOURCES": str(tmp_path)}
    said = subprocess.check_output([sys.executable, "-c", script], env=variables, timeout=120)
    assert b"installed: True" in said
