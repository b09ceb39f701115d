"""A whole Blender (MATSMITH_BLENDER), in a real window and from a shell."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import bpy
import numpy as np
import pytest
from PIL import Image

from tests.addon.test_examples import COMMANDS
from tests.support import shared
from tests.support.desktop import HEIGHT, WIDTH, Desktop
from tests.support.scenes import node

# The demo's test renders the same scene in full.
ONE_SAMPLE = """
from bpy.app import handlers
handlers.render_init.append(handlers.persistent(lambda s, _: setattr(s.cycles, "samples", 1)))
"""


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


@pytest.fixture
def desktop(blender, display, tmp_path):
    """Nothing that it draws or runs may raise."""
    (command, variables), log = blender, tmp_path / "log"
    geometry = ["--window-geometry", "0", "0", str(WIDTH), str(HEIGHT)]
    script = ["--python", Path("tests/support/window.py").resolve(), "--", tmp_path]
    variables = variables | {"DISPLAY": display}
    with (
        log.open("w") as errors,
        subprocess.Popen([*command, *geometry, *script], env=variables, stderr=errors) as window,
    ):
        yield (desktop := Desktop(display, tmp_path))
        desktop.screenshot("last")
        window.kill()
    assert "Traceback" not in log.read_text()


@pytest.mark.parametrize("line", COMMANDS)
def test_a_shell_command_from_the_docs_saves_a_material(blender, addon, tmp_path, line):
    (command, variables), arguments = blender, shlex.split(line)
    if "--library" in arguments:
        (tmp_path / "prompts.txt").write_text("sand")
        python = shlex.split(os.environ["MATSMITH_WORKER"])[0]
        batch = ["-m", "matsmith", "batch", "prompts.txt", "--out", "library", "--model", "starter"]
        subprocess.run([python, *batch], cwd=tmp_path, check=True)
    command = [*command, "--python-expr", ONE_SAMPLE, "--command", "matsmith", *arguments]
    subprocess.run(command, cwd=tmp_path, env=variables, check=True)
    (file,) = tmp_path.glob("*.blend")
    bpy.ops.wm.open_mainfile(filepath=str(file))
    (material,) = (each for each in bpy.data.materials if each.matsmith.variants)
    assert tuple(node(material, "height").image.size) == (256, 256)
    assert all((tmp_path / name).exists() for name in arguments if name.endswith(".png"))


def test_a_day_by_mouse_and_keyboard(desktop, tmp_path):
    ask, find, click = desktop.ask, desktop.find, desktop.click

    def finish(button, variants):
        click(button)
        desktop.wait(f"len(settings().variants) == {variants} and not addon.jobs.queue.queue.jobs")

    ask("choose(model='starter', count=2, bake_size='1024')")
    ask("show('VIEW_3D', ['Start From', 'Pattern'])")
    desktop.enter(find("prompt"), "red brick wall")
    finish(generate := find("generate"), variants=2)
    click(find("pick", across=0.45, below=generate))
    assert ask("shown()") == "red_brick_wall_1_basecolor"
    desktop.key("alt+Left")
    assert ask("shown()") == "red_brick_wall_0_basecolor"

    ask("choose(count=1)")
    click(find("pattern", across=0.6, below=generate))
    desktop.key("h")  # Herringbone.
    finish(generate, variants=3)
    assert ask("recipe()")["parameters"]["pattern"] == "herringbone"

    ask("show('ShaderNodeTree', ['Rework', 'Redraw a Region'])")
    desktop.enter(prompt := find("redraw_prompt"), "green moss")
    click(find("on='object'", below=(0, prompt[1] + 60)))  # The editor is lent to a viewport.
    desktop.wait("editor.type == 'VIEW_3D'")
    desktop.drag(*(ask(f"in_viewport(({x}, -1, 0))") for x in (-0.2, 0.2)))
    desktop.key("Return")
    before = np.array(ask("colours()"))
    finish(find("matsmith.redraw", below=prompt), variants=4)
    after, marked = np.array(ask("colours()")), np.array(ask("colours(settings().redraw_mask)"))
    changed, marked = (after != before).any(axis=2), marked[..., 0] > 0.5
    assert changed[marked].mean() > 0.9 and 0.01 < changed.mean() < 0.5
    red, green, _ = after[marked].mean(axis=0)
    assert green > red

    ask("show('ShaderNodeTree', ['Bake'])")
    click(find("matsmith.bake", below=prompt))
    desktop.wait("shown() == 'green_moss_1024_basecolor'")
    desktop.move((100, 500))
    desktop.key("ctrl+z")
    assert np.array_equal(ask("colours()"), after)

    ask("list(bpy.ops.mesh.primitive_plane_add())")
    Image.effect_noise((200, 100), 40).save(tmp_path / "photo.png")
    ask(f"list(bpy.ops.matsmith.open_photo(path={str(tmp_path / 'photo.png')!r}))")
    ask("choose(photo_mode='match')")
    ask("show('VIEW_3D', ['Start From', 'Photo'])")
    click(find("move_corners"))
    desktop.wait("editor.type == 'IMAGE_EDITOR' and in_image(1, 0)[0] - in_image(0, 0)[0] > 300")
    desktop.drag(ask("in_image(0.25, 1)"), ask("in_image(0.1, 0.8)"))
    desktop.key("Return")
    corners = [float(each) for each in ask("settings().corners").split(",")]
    assert corners == pytest.approx([20, 20, 150, 0, 150, 100, 50, 100], abs=1)
    assert ask("editor.type") == "VIEW_3D"
