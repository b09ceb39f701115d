"""A whole Blender (MATSMITH_BLENDER), in a real window and from a shell."""

import json
import os
import shlex
import shutil
import subprocess
import time

import bpy
import pytest
from PIL import ImageGrab

from tests.addon.test_examples import COMMANDS
from tests.support import shared
from tests.support.scenes import node

WIDTH, HEIGHT = 1600, 1000
# Pixels right of and below the sidebar's top left corner.
PROMPT_FIELD, GENERATE_BUTTON = (100, 48), (100, 78)
SECOND_VARIANT, BAKE_PANEL, BAKE_BUTTON = (134, 182), (100, 412), (100, 526)


@pytest.fixture(scope="module")
def blender(archive, tmp_path_factory):
    """The command and the environment of a Blender with the zip installed."""
    if not os.environ.get("MATSMITH_BLENDER"):
        shared.unavailable("needs Blender 4.2 or later on PATH or in MATSMITH_BLENDER")
    home = tmp_path_factory.mktemp("home")
    command = shlex.split(os.environ["MATSMITH_BLENDER"])
    variables = os.environ | {"HOME": str(home), "BLENDER_USER_RESOURCES": str(home)}
    install = ["--command", "extension", "install-file", "-r", "user_default", "--enable", archive]
    subprocess.run([*command, *install], env=variables, check=True)
    return command, variables


@pytest.fixture
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        shared.unavailable("needs Xvfb and xdotool")
    command = [
        "Xvfb",
        "-displayfd",
        "1",
        "-nolisten",
        "tcp",
        "-screen",
        "0",
        f"{WIDTH}x{HEIGHT}x24",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


@pytest.mark.parametrize("line", COMMANDS)
def test_a_shell_command_from_the_docs_saves_a_material(blender, addon, tmp_path, line):
    (command, variables), arguments = blender, shlex.split(line)
    if "--library" in arguments:
        (tmp_path / "prompts.txt").write_text("sand")
        python = shlex.split(os.environ["MATSMITH_WORKER"])[0]
        batch = ["-m", "matsmith", "batch", "prompts.txt", "--out", "library", "--model", "starter"]
        subprocess.run([python, *batch], cwd=tmp_path, check=True)
    command = [*command, "--command", "matsmith", *arguments]
    subprocess.run(command, cwd=tmp_path, env=variables, check=True)
    (file,) = tmp_path.glob("*.blend")
    bpy.ops.wm.open_mainfile(filepath=str(file))
    (material,) = (each for each in bpy.data.materials if each.matsmith.variants)
    assert tuple(node(material, "height").image.size) == (256, 256)
    assert all((tmp_path / name).exists() for name in arguments if name.endswith(".png"))


def test_typing_a_prompt_and_clicking_generate_and_bake(blender, display, tmp_path):
    command, variables = blender
    variables, report = variables | {"DISPLAY": display}, tmp_path / "state.json"

    def xdotool(*arguments):
        subprocess.run(["xdotool", *map(str, arguments)], env=variables, check=True)
        time.sleep(0.4)

    def wait(condition):
        deadline = time.monotonic() + 60
        while not (report.exists() and condition(state := json.loads(report.read_text()))):
            assert window.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        return state

    def click(offset):
        x, y = left + offset[0], HEIGHT - top + offset[1]
        for step in (6, 3, 0):  # Blender needs to see the pointer arrive.
            xdotool("mousemove", x + step, y)
        xdotool("click", 1)

    def screenshot(name):
        ImageGrab.grab(xdisplay=display).save(tmp_path / f"{name}.png")

    geometry = ["--window-geometry", "0", "0", str(WIDTH), str(HEIGHT)]
    script = ["--python", os.path.abspath("tests/support/window.py"), "--", report]  # noqa: PTH100
    with subprocess.Popen([*command, *geometry, *script], env=variables) as window:
        try:
            left, top = wait(bool)["sidebar"]
            click(PROMPT_FIELD)
            xdotool("type", "--delay", 60, "red brick wall")
            xdotool("key", "Return")
            wait(lambda state: state["prompt"] == "red brick wall")
            click(GENERATE_BUTTON)
            # Timers run while the job does, so the window is not blocked.
            wait(lambda state: "generate" in state["jobs"] or state["variants"])
            screenshot("working")
            state = wait(lambda state: state["variants"] == 2)
            assert "red_brick_wall_0_basecolor" in state["images"]
            click(SECOND_VARIANT)
            wait(lambda state: "red_brick_wall_1_basecolor" in state["images"])
            xdotool("mousemove", 500, 500)
            xdotool("key", "Home")
            click(BAKE_PANEL)
            time.sleep(1)
            screenshot("draft")
            click(BAKE_BUTTON)
            wait(
                lambda state: (
                    "bake" in state["jobs"] or "red_brick_wall_1024_height" in state["images"]
                )
            )
            screenshot("baking")
            wait(lambda state: "red_brick_wall_1024_height" in state["images"])
            xdotool("mousemove", 500, 900)
            screenshot("baked")
            xdotool("mousemove", 500, 500, "key", "ctrl+z")
            wait(lambda state: "red_brick_wall_1_height" in state["images"])
            xdotool("key", "ctrl+z")
            wait(lambda state: "red_brick_wall_0_height" in state["images"])
        finally:
            screenshot("last")
            window.kill()
