"""These tests run in the Windows bpy that buildlib/wine.py starts, on the Windows zip."""

import os
import time
from pathlib import Path

import pytest

if "WINEPREFIX" not in os.environ:
    pytest.exit("These tests change System32 and AppData. Run `python build.py test --windows`.")

import bpy

from buildlib import demo


def pytest_configure(config):
    config.addinivalue_line("markers", "long: left out of the short form")


@pytest.fixture(scope="session", autouse=True)
def private_cache():
    """Set Up chooses the folders here."""


@pytest.fixture(scope="session")
def addon(tmp_path_factory):
    for name in ("MATSMITH_WORKER", "MATSMITH_CACHE", "HF_HOME", "HF_HUB_CACHE"):
        os.environ.pop(name, None)
    # Neither uv's own Python nor PyTorch's index is asked. On Windows the usual torch is the CPU's.
    empty = tmp_path_factory.mktemp("empty").as_uri()
    os.environ |= {"UV_PYTHON_INSTALL_MIRROR": empty, "UV_FIND_LINKS": empty}
    addon = demo.install(os.environ["MATSMITH_WINDOWS_ZIP"])
    bpy.context.preferences.system.use_online_access = True
    # Each poll is dear under Wine, and a busy machine must not decide how a job is cancelled.
    addon.jobs.queue.POLL_SECONDS, addon.jobs.queue.CANCEL_SECONDS = 1, 120
    yield addon
    bpy.ops.preferences.addon_disable(module=demo.ADDON)


@pytest.fixture
def home(addon):
    return addon.runtime.home.Home.current()


@pytest.fixture
def queue(addon):
    queue = addon.jobs.queue.queue
    yield queue
    if queue.log.exists():
        print(queue.log.read_text("utf-8", "replace")[-3000:])


@pytest.fixture
def documents():
    return Path.home() / "Documents"


@pytest.fixture
def run_timer(addon, queue):
    def run(until=lambda: not (queue.jobs or queue.running)):
        deadline = time.monotonic() + 600
        while not until():
            assert time.monotonic() < deadline and (queue.jobs or queue.running), queue.notices
            time.sleep(0.05 if addon.jobs.timing.poll() else 0)

    return run
