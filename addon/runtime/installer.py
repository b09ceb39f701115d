"""The process behind Set Up, Repair and Remove. It speaks the worker's protocol."""

import json
import os
import shutil
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from matsmith.contract.errors import MatsmithError
from matsmith.contract.messages import JobKind, Message
from matsmith.contract.progress import Listener, Progress
from matsmith.contract.serving import serve

from . import builds, system
from .home import CONSTRAINTS, CONTENTS, MARKER, Home, python_in, wheel
from .tools import ToolError, Tools, unpack_uv

PYTHON, OTHER_PYTHONS = "3.11", ">=3.12,<3.14"
# Only for uv's own Python, which is small and which another can stand in for. A download of
# gigabytes keeps uv's patience, as it starts again from nothing after each timeout.
IMPATIENT = {"UV_HTTP_TIMEOUT": "10", "UV_HTTP_RETRIES": "1"}
LOCK = "set-up.lock"
UNUSED_SECONDS = 30 * 24 * 3600


class Installer:
    def __init__(self) -> None:
        self.tools = Tools()

    def serve(self, request: Message, report: Listener) -> Iterator[Message]:
        home = Home(Path(request.body["home"]))
        if request.kind == JobKind.REMOVE:
            _remove(home, report)
            return
        home.claim()
        with _exclusive(home, report):
            if request.body["repair"] or not home.proof():  # Another Blender may have done it.
                self._install(home, report, request.body["online"], request.body["repair"])
        yield Message("device", body=home.proof() or {})

    def recover(self) -> None:
        self.tools.stop()

    def _install(self, home: Home, report: Listener, online: bool, repair: bool) -> None:
        def run(stage: str, *command: object, **settings: str) -> str:
            return self.tools.run(home, list(command), partial(report, Progress(stage)), **settings)

        system.check()
        report(Progress("Looking for a graphics card"))
        build = builds.choose(sys.platform, builds.survey())
        if (short := build.disk - _bytes_in(home.root / "packages") - home.free_bytes()) > 0:
            raise MatsmithError(
                f"The disk with {home.root} needs {short / 1e9:.1f} GB more space. Free some, or "
                "choose another folder in the preferences."
            )
        uv = [unpack_uv(home), *([] if online else ["--offline"])]
        python = _find_python(partial(run, "Getting Python", *uv, "python", **IMPATIENT))
        if repair:
            self._drop_damaged(home, partial(run, "Checking the packages"), uv, online)
            if not online and home.proof():
                return  # It is whole, and without the network a new one might not be.
        # The old environment goes on working until this one has proved itself.
        new = home.environment.with_suffix(".new")
        _delete(new)
        try:
            run("Making the environment", *uv, "venv", "--relocatable", "--python", python, new)
            # A folder of wheels is there to serve where PyTorch's own index cannot be reached.
            indexed = build.backend and not os.environ.get("UV_FIND_LINKS")
            # uv splits the path of a constraints file at spaces.
            shutil.copyfile(CONSTRAINTS, home.root / "tools/constraints.txt")
            install = [*uv, "pip", "install", "--only-binary=:all:", "--python", python_in(new)]
            install += ["--constraints", "tools/constraints.txt", wheel("matsmith")]
            install += [f"--torch-backend={build.backend}"] if indexed else []
            self.tools.run(home, list(install), _meter(home, build, report))
        except ToolError as error:
            _delete(new)
            way_on = "Press Set Up to try again." if online else "Online access is off."
            way_on = "The generator is as it was." if home.proof() else way_on
            raise MatsmithError(f"The packages could not be installed. {error} {way_on}") from error
        try:
            said = run(
                "Testing the device", python_in(new), "-I", "-m", "matsmith", "doctor", "--json"
            )
        except ToolError as error:
            raise MatsmithError(f"The new environment does not run. {error} Try Repair.") from error
        diagnosis = json.loads(said.splitlines()[-1])
        diagnosis["faults"] = diagnosis["faults"] or build.advice
        (new / home.receipt.name).write_text(json.dumps(diagnosis))
        _put_in_place(new, home.environment)
        for receipt in home.root.glob(f"env/*/{home.receipt.name}"):
            if time.time() - receipt.stat().st_mtime > UNUSED_SECONDS:
                with suppress(OSError):
                    _delete(receipt.parent)

    def _drop_damaged(
        self, home: Home, run: Callable[..., str], uv: list[object], online: bool
    ) -> None:
        script = Path(__file__).with_name("damage.py")
        folders = map(system.unlimited, (home.environment, home.root / "packages"))
        if damaged := run(sys.executable, "-I", script, *folders).split():
            run(*uv, "cache", "clean", *damaged)
            if not online:
                raise MatsmithError(f"{damaged[0]} is damaged. Allow online access to replace it.")


def _put_in_place(new: Path, environment: Path) -> None:
    old = environment.with_suffix(".old")
    _delete(old)
    if environment.exists():
        try:
            environment.rename(old)
        except PermissionError as error:  # On Windows.
            raise MatsmithError(
                "Another Blender is using the generator. Close it first."
            ) from error
    new.rename(environment)
    with suppress(OSError):
        _delete(old)


def _find_python(uv_python: Callable[..., str]) -> str:
    """Our own, or else one on the machine. Blender's comes last, as it goes when Blender does."""
    with suppress(ToolError):
        uv_python("install", "--no-bin", "--no-registry", PYTHON)
    for versions in (PYTHON, OTHER_PYTHONS):
        with suppress(ToolError):
            return uv_python("find", "--system", "--no-project", "--no-python-downloads", versions)
    return sys.executable


def _meter(home: Home, build: builds.Build, report: Listener) -> Callable[[], None]:
    """uv prints no progress into a pipe, but its cache grows as it unpacks."""
    held, measured = 0, 0.0

    def on_tick() -> None:
        nonlocal held, measured
        if time.monotonic() > measured + 2:
            held, measured = _bytes_in(home.root / "packages"), time.monotonic()
        report(Progress("Installing packages", min(held, build.disk * 98 // 100), build.disk))

    return on_tick


def _bytes_in(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(system.unlimited(folder)):
        for name in names:
            with suppress(OSError):  # uv moves files while we count.
                total += Path(parent, name).lstat().st_size
    return total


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
        for receipt in home.root.glob(f"env/*/{home.receipt.name}"):
            receipt.unlink()
        for number, name in enumerate(CONTENTS):
            report(Progress("Removing", number, len(CONTENTS)))
            _delete(home.root / name)
    for name in (LOCK, MARKER):
        (home.root / name).unlink(missing_ok=True)
    with suppress(OSError):  # Anything that the user put there keeps the folder.
        home.root.rmdir()


def _delete(folder: Path) -> None:
    """A link to a folder elsewhere is removed, and not followed."""
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        shutil.rmtree(system.unlimited(folder))


def main() -> None:
    installer = Installer()
    serve(installer, installer.tools.stop)
