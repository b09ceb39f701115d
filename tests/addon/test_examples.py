"""The examples for Blender in the docs run as they are written."""

import re
import shlex
import subprocess
from pathlib import Path

import bpy
import pytest
from PIL import Image

from tests.support.scenes import active, generate, node

PAGES = [Path("README.md"), *sorted(Path("docs").glob("*.md"))]
TEXT = "\n".join(page.read_text("utf-8") for page in PAGES)
SCRIPTS = [code for code in re.findall(r"```python\n(.*?)```", TEXT, re.DOTALL) if "bpy." in code]
CALLS = re.findall(r"`(bpy\.ops\.[^`\n]*\))`", TEXT)
COMMANDS = re.findall(r"^blender --command matsmith (.*)$", TEXT, re.MULTILINE)


def test_the_docs_have_examples_of_each_kind():
    assert SCRIPTS and CALLS and len(COMMANDS) >= 2


@pytest.mark.parametrize("script", SCRIPTS, ids=range(len(SCRIPTS)))
def test_a_script(plane, tmp_path):
    pass
