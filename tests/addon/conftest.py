"""These tests run in the bpy wheel, on the built zip, against a real worker (MATSMITH_WORKER)."""

import os
import tempfile
import time

import pytest

PROFILE = tempfile.TemporaryDirectory(prefix="matsmith-profile-")
os.environ["BLENDER_USER_RESOURCES"] = PROFILE.name

import bpy  # noqa: E402

from buildlib import demo, package  # noqa: E402


@pytest.fixture(scope="session")
def archive():
    return package.build_zip()


@pytest.fixture(scope="session")
def addon(archive):
    yield demo.install(str(archive))
    bpy.ops.preferences.addon_disable(module=demo.ADDON)


@pytest.fixture
def plane(addon):
    """A fresh file with one active 2 m plane that has UVs and no slot."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.mesh.primitive_plane_add(size=2)
    return bpy.context.object


@pytest.fixture
def click(addon):
    """What the button does. The wheel never invokes an operator, nor runs a timer."""

    def click(prompt="red brick wall", **settings):
        panel = addon.ui.properties.settings_of(bpy.context)
        for name, value in {"prompt": prompt, "model": "starter", **settings}.items():
            setattr(panel, name, value)
        return addon.jobs.requests.generate(bpy.context, {})

    return click


@pytest.fixture
def run_timer(addon):
    def run(until=lambda: not addon.jobs.queue.queue.jobs):
        deadline = time.monotonic() + 120
        while not until():
            assert time.monotonic() < deadline
            time.sleep(addon.jobs.queue.poll() or 0)

    return run
