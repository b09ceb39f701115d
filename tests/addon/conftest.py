"""These tests run in the bpy wheel, on the built zip, against a real worker (MATSMITH_WORKER)."""

import os
import sys
import tempfile
import time

import pytest

PROFILE = tempfile.TemporaryDirectory(prefix="matsmith-profile-")
os.environ["BLENDER_USER_RESOURCES"] = PROFILE.name
os.environ["XDG_DATA_HOME"] = PROFILE.name

import bpy  # noqa: E402

from buildlib import demo, package  # noqa: E402
from tests.support.scenes import press  # noqa: E402


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main():
    """The 4.2 wheel can crash after Python has ended, which would replace the tests' status."""
    status = yield
    if bpy.app.version < (4, 3):
        PROFILE.cleanup()
        sys.stdout.flush()
        os._exit(status)
    return status


@pytest.fixture(scope="session")
def archive():
    return package.build_zip()


@pytest.fixture(scope="session")
def addon(archive):
    addon = demo.install(str(archive))
    # Or every render here would cost a new worker. test_jobs.py puts it back.
    bpy.app.handlers.render_init.remove(addon.jobs.timing._make_room)
    yield addon
    bpy.app.handlers.render_init.append(addon.jobs.timing._make_room)
    bpy.ops.preferences.addon_disable(module=demo.ADDON)


@pytest.fixture
def queue(addon):
    return addon.jobs.queue.queue


@pytest.fixture
def plane(addon):
    """A fresh file with one active 2 m plane that has UVs and no slot."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.mesh.primitive_plane_add(size=2)
    return bpy.context.object


@pytest.fixture
def click(addon):
    """Fills in the panel and presses Generate."""

    def click(prompt="red brick wall", **settings):
        panel = addon.ui.choices.settings_of(bpy.context)
        for name, value in {"prompt": prompt, "model": "starter", "count": 1, **settings}.items():
            setattr(panel, name, value)
        return press("generate")

    return click


@pytest.fixture
def run_timer(addon):
    def run(until=lambda: not addon.jobs.queue.queue.jobs):
        deadline = time.monotonic() + 120
        while not until():
            assert time.monotonic() < deadline
            time.sleep(min(addon.jobs.timing.poll() or 0, 0.005))

    return run
