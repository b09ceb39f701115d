"""Runs uv and the new environment's Python for the installer."""

import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from matsmith.contract.errors import MatsmithError

from .home import Home, wheel

UV_SETTINGS = {"UV_SYSTEM_CERTS": "1"}
# These would send uv to another environment than ours.
MISLEADING = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PYTHON", "UV_SYSTEM_PYTHON", "UV_TORCH_BACKEND")


class ToolError(MatsmithError):
    """A program that ended in failure. The message is the end of what it said."""


class Tools:
    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None

    def run(
        self, home: Home, command: list[object], on_tick: Callable[[], None], **settings: str
    ) -> str:
        variables = {k: v for k, v in os.environ.items() if k not in MISLEADING}
        variables |= UV_SETTINGS | home.variables | settings
        variables["UV_CACHE_DIR"] = str(home.root / "packages")
        variables["UV_PYTHON_INSTALL_DIR"] = str(home.root / "python")
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            self._child = child = subprocess.Popen(
                [str(part) for part in command],
                stdout=output,
                stderr=errors,
                cwd=home.root,
                env=variables,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            try:
                while child.poll() is None:
                    on_tick()
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(0.2)
            finally:
                self.stop()
            for stream in (output, errors):
                stream.seek(0)
            said, complaint = (each.read().decode(errors="replace") for each in (output, errors))
        print(*command, "\n", complaint, file=sys.stderr, flush=True)
        if child.returncode:
            lines = [line.strip(" ×├╰│─▶^~") for line in complaint.strip().splitlines()]  # noqa: RUF001
            raise ToolError(" ".join(lines[-3:])[-350:] or f"Exit status {child.returncode}.")
        return said.strip()

    def stop(self) -> None:
        if self._child:
            self._child.kill()
            self._child.wait()


def unpack_uv(home: Home) -> Path:
    """Blender would unpack the wheel's program without its permission to run."""
    with zipfile.ZipFile(wheel("uv")) as archive:
        inside = next(n for n in archive.namelist() if n.endswith(("scripts/uv", "scripts/uv.exe")))
        program = home.root / "tools" / Path(inside).name
        program.parent.mkdir(exist_ok=True)
        program.unlink(missing_ok=True)
        program.write_bytes(archive.read(inside))
    program.chmod(0o755)
    return program
