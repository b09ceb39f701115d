"""The docs' scripts for Blender run as they are written. test_window.py runs their commands."""

import re
from pathlib import Path

import bpy
import pytest
from PIL import Image

from tests.support.scenes import active

PAGES = [Path("README.md"), *sorted(Path("docs").glob("*.md"))]
TEXT = "\n".join(page.read_text("utf-8") for page in PAGES)
SCRIPTS = [code for code in re.findall(r"```python\n(.*?)```", TEXT, re.DOTALL) if "bpy." in code]
CALLS = re.findall(r"`(bpy\.ops\.[^`\n]*\))`", TEXT)
COMMANDS = re.findall(r"^blender --command matsmith (.*)$", TEXT, re.MULTILINE)


def test_the_docs_have_examples_of_each_kind():
    assert SCRIPTS and CALLS and len(COMMANDS) >= 2


@pytest.mark.parametrize("script", SCRIPTS + CALLS, ids=lambda script: script[:24])
def test_an_example_runs_on_a_saved_file_with_a_material_and_a_photo(plane, tmp_path, script):
    plane.data.materials.append(material := bpy.data.materials.new("Material"))
    material.matsmith.model = "starter"
    Image.effect_noise((96, 96), 40).save(tmp_path / "photo.jpg")
    Image.linear_gradient("L").point(lambda value: 255 * (value > 200)).save(tmp_path / "mask.png")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    exec(script, {"bpy": bpy})
    if "ops.export(" in script:
        assert list(tmp_path.glob("export/*/*_basecolor.png")) and active(material).bake.record
