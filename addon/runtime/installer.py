"""The process behind Set Up, Repair and Remove. It speaks the worker's protocol."""

import json
import os
import shutil
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from matsmith.contract.errors import MatsmithError
from matsmith.contract.messages import JobKind, Message
from matsmith.contract.progress import Listener, Progress
from matsmith.contract.serving import serve

from . import builds, folders, system
from .home import CONSTRAINTS, CONTENTS, MARKER, Home, matsmith_in, python_in, wheel
from .tools import ToolError, Tools, unpack_uv

# Only for uv's own Python, which is small and which another can stand in for. A download of
# gigabytes keeps uv's patience, as it starts again from nothing after each timeout.
IMPATIENT = {"UV_HTTP_TIMEOUT": "10", "UV_HTTP_RETRIES": "1"}
LOCK = "set-up.lock"
DRIVER_ADVICE = "Update its driver, then press Repair."
UNUSED_SECONDS = 30 * 24 * 3600


class Installer:
    def __init__(self) -> None:
        self.tools = Tools()

    def serve(self, request: Message, report: Listener) -> Iterator[Message]:
        home = Home(Path(request.body["home"]))
        if request.kind == JobKind.REMOVE:
            _remove(home, report)
            return
        system.check()
        home.claim()
        with _exclusive(home, report):
            if request.body["repair"] or not home.proof():  # Another Blender may have done it.
                SetUp(home, self.tools, report, request.body["online"]).run(request.body["repair"])
        yield Message("device", body=home.proof() or {})

    def recover(self) -> None:
        self.tools.stop()


class TrialError(MatsmithError):
    """An environment that was installed, and then could not make a material."""


class SetUp:
    """The old environment goes on working until the new one has proved itself."""

    def __init__(self, home: Home, tools: Tools, report: Listener, online: bool) -> None:
        self.home, self.tools, self.report, self.online = home, tools, report, online
        self.new = home.environment.with_suffix(".new")
        self.uv = [unpack_uv(home), *([] if online else ["--offline"])]

    def run(self, repair: bool) -> None:
        home = self.home
        self.report(Progress("Looking for a graphics card"))
        build = builds.choose(sys.platform, builds.survey())
        short = build.disk - folders.bytes_in(home.root / "packages") - home.free_bytes()
        if short > 0:
            raise MatsmithError(
                f"The disk with {home.root} needs {short / 1e9:.1f} GB more space. Free some, or "
                "choose another folder in the preferences."
            )
        folders.check_unused(home.environment)
        if repair:
            self._drop_damaged()
            if not self.online and home.proof():
                return  # It is whole, and without the network a new one might not be.
        python = self._find_python(build)
        try:
            diagnosis = self._make(python, build)
        except TrialError as error:
            if not build.needs_driver:
                raise
            # A driver can crash the process, or keep torch from loading, so no handler would do.
            advice = f"The graphics card failed its test: {error.__cause__} {DRIVER_ADVICE}"
            diagnosis = self._make(python, replace(builds.CPU, advice=advice))
        (self.new / home.receipt.name).write_text(json.dumps(diagnosis))
        folders.check_unused(home.environment)
        folders.replace(self.new, home.environment)
        for receipt in home.root.glob(f"env/*/{home.receipt.name}"):
            if time.time() - receipt.stat().st_mtime > UNUSED_SECONDS:
                with suppress(OSError):
                    folders.delete(receipt.parent)

    def _find_python(self, build: builds.Build) -> str:
        """Our own, or else one on the machine. Blender's is too old for the packages."""
        uv = partial(self._step, "Getting Python", *self.uv, "python", **IMPATIENT)
        cause = ""
        try:
            uv("install", "--no-bin", "--no-registry", builds.PYTHON)
        except ToolError as error:
            cause = str(error) if self.online else "Online access is off."
        for version in build.pythons:
            with suppress(ToolError):
                return uv("find", "--system", "--no-project", "--no-python-downloads", version)
        raise MatsmithError(
            f"Python {builds.PYTHON} could not be downloaded. {cause} "
            "Press Set Up to try again, or first install it from python.org."
        )

    def _make(self, python: str, build: builds.Build) -> dict[str, Any]:
        """Returns the new environment's diagnosis."""
        folders.delete(self.new)
        try:
            self._install(python, build)
        except ToolError as error:
            folders.delete(self.new)
            way_on = "Press Set Up to try again." if self.online else "Online access is off."
            way_on = "The generator is as it was." if self.home.proof() else way_on
            raise MatsmithError(f"The packages could not be installed. {error} {way_on}") from error
        try:
            said = self._step("Testing the device", *matsmith_in(self.new), "doctor", "--json")
        except ToolError as error:
            raise TrialError(f"The new environment does not run. {error} Try Repair.") from error
        diagnosis = json.loads(said.splitlines()[-1])
        unseen = build.needs_driver and diagnosis["device"] == "cpu"
        advice = f"PyTorch does not see the graphics card. {DRIVER_ADVICE}" if unseen else ""
        return diagnosis | {"faults": diagnosis["faults"] or build.advice or advice}

    def _install(self, python: str, build: builds.Build) -> None:
        venv = ["venv", "--relocatable", "--python", python, self.new]
        self._step("Making the environment", *self.uv, *venv)
        # uv splits the path of a constraints file at spaces, and may not see a Store app's files.
        ours, tools = wheel("matsmith"), self.home.root / "tools"
        shutil.copyfile(ours, tools / ours.name)
        (tools / CONSTRAINTS.name).write_text(build.pins(CONSTRAINTS.read_text()))
        install = ["pip", "install", "--only-binary=:all:", "--python", python_in(self.new)]
        install += ["--constraints", f"tools/{CONSTRAINTS.name}", f"tools/{ours.name}"]
        # A folder of wheels is there to serve where PyTorch's own index cannot be reached.
        if build.backend and not os.environ.get("UV_FIND_LINKS"):
            install.append(f"--torch-backend={build.backend}")
        self.tools.run(self.home, [*self.uv, *install], _meter(self.home, build, self.report))

    def _drop_damaged(self) -> None:
        """One that failed its trial is checked too, or its damage would return from the cache."""
        run = partial(self._step, "Checking the packages")
        script = Path(__file__).with_name("damage.py")
        checked = (self.home.root / "packages", self.home.environment, self.new)
        if damaged := run(sys.executable, "-I", script, *map(folders.unlimited, checked)).split():
            run(*self.uv, "cache", "clean", *damaged)
            if not self.online:
                raise MatsmithError(f"{damaged[0]} is damaged. Allow online access to replace it.")

    def _step(self, stage: str, *command: object, **settings: str) -> str:
        on_tick = partial(self.report, Progress(stage))
        return self.tools.run(self.home, list(command), on_tick, **settings)


def _meter(home: Home, build: builds.Build, report: Listener) -> Callable[[], None]:
    """uv prints no progress into a pipe, but its cache grows as it unpacks."""
    held, due = 0, 0.0

    def on_tick() -> None:
        nonlocal held, due
        if (start := time.monotonic()) > due:
            held = folders.bytes_in(home.root / "packages")
            due = start + max(1, 20 * (time.monotonic() - start))  # So that uv has the disk.
        report(Progress("Installing packages", min(held, build.disk * 98 // 100), build.disk))

    return on_tick


@contextmanager
def _exclusive(home: Home, report: Listener) -> Iterator[None]:
    """SQLite is the standard library's one lock that works everywhere and dies with its holder."""
    with closing(sqlite3.connect(home.root / LOCK, timeout=0.2)) as lock:
        while not lock.in_transaction:
            try:
                lock.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise MatsmithError(f"{home.root} cannot be used: {error}.") from error
                report(Progress("Waiting for another Blender's set-up"))
        yield


def _remove(home: Home, report: Listener) -> None:
    if not (home.root / MARKER).exists():
        return
    with _exclusive(home, report):
        for environment in home.root.glob("env/*"):
            folders.check_unused(environment)
        for receipt in home.root.glob(f"env/*/{home.receipt.name}"):
            receipt.unlink()
        for number, name in enumerate(CONTENTS):
            report(Progress("Removing", number, len(CONTENTS)))
            folders.delete(home.root / name)
    for name in (LOCK, MARKER):
        (home.root / name).unlink(missing_ok=True)
    with suppress(OSError):  # Anything that the user put there keeps the folder.
        home.root.rmdir()


def main() -> None:
    installer = Installer()
    serve(installer, installer.tools.stop)
