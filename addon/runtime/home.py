"""The folder that holds the worker's environment and models. Every Blender version shares it."""

import hashlib
import json
import os
import shutil
import sys
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from matsmith.contract.errors import InputError

BUNDLE = Path(__file__).parent.parent
CONSTRAINTS = BUNDLE / "constraints.txt"
NAME, MARKER, POINTER = "Matsmith", "matsmith-home.txt", "location.txt"
# All that is ever put in the folder, and so all that Remove deletes.
CONTENTS = ("env", "python", "packages", "models", "cache", "tools")
# The longest path that the worker opens is a model's, of about 170 characters
# below the folder. Windows allows 259.
MAX_WINDOWS_PATH = 80


def default_folder() -> Path:
    if sys.platform == "win32":
        # What a Store app writes to AppData goes to a private copy, which its children may not see.
        if "\\windowsapps\\" in sys.executable.lower():
            return Path.home() / NAME
        return Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData/Local", NAME)
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support" / NAME
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", NAME)


def python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def matsmith_in(environment: Path) -> tuple[str, ...]:
    """The command, deaf to the user's Python settings and to Windows' code page."""
    return str(python_in(environment)), "-I", "-X", "utf8", "-m", "matsmith"


def wheel(name: str) -> Path:
    return next((BUNDLE / "wheels").glob(f"{name}-*.whl"))


@cache
def edition() -> str:
    """Changes whenever the add-on brings another backend or other pins."""
    with zipfile.ZipFile(wheel("matsmith")) as archive:
        sums = str([entry.CRC for entry in archive.infolist()])
    return hashlib.sha256(sums.encode() + CONSTRAINTS.read_bytes()).hexdigest()[:8]


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def current(cls) -> "Home":
        """The choice is kept outside Blender's preferences, which a new version may not get."""
        with suppress(OSError):
            return cls(Path((default_folder() / POINTER).read_text("utf-8")))
        return cls(default_folder())

    @classmethod
    def choose(cls, text: str) -> None:
        """Inside a folder that is not ours, we keep to a subfolder. Empty means the default."""
        pointer, folder = default_folder() / POINTER, Path(text.strip()).expanduser().absolute()
        if not text.strip() or folder == default_folder():
            pointer.unlink(missing_ok=True)
            return
        own = folder.name == NAME or (folder / MARKER).exists()
        pointer.parent.mkdir(parents=True, exist_ok=True)
        pointer.write_text(str(folder if own else folder / NAME), "utf-8")

    @property
    def environment(self) -> Path:
        """One for each edition, so that an update never changes one that is running."""
        return self.root / "env" / edition()

    @property
    def python(self) -> Path:
        return python_in(self.environment)

    @property
    def receipt(self) -> Path:
        """Written last, when the environment has made a material."""
        return self.environment / "matsmith.json"

    @property
    def variables(self) -> dict[str, str]:
        """For the worker. A Hugging Face cache that the user has set is shared, not doubled."""
        own = {"MATSMITH_CACHE": str(self.root / "cache")}
        shared = os.environ.get("HF_HOME") or os.environ.get("HF_HUB_CACHE")
        return own if shared else own | {"HF_HUB_CACHE": str(self.root / "models")}

    def proof(self) -> dict[str, Any] | None:
        """The diagnosis from set-up, if the environment is ready."""
        with suppress(OSError, ValueError):
            return json.loads(self.receipt.read_bytes()) if self.python.exists() else None
        return None

    def was_set_up(self) -> bool:
        return any(self.root.glob(f"env/*/{self.receipt.name}"))

    def free_bytes(self) -> int:
        return shutil.disk_usage(self._nearest()).free

    def check(self) -> None:
        nearest = self._nearest()
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"{nearest} is not a folder that can be written. Choose another.")
        if sys.platform == "win32" and len(str(self.root)) > MAX_WINDOWS_PATH:
            raise InputError(
                f"{self.root} is too deep for Windows' limit on paths. Choose a folder whose path "
                f"has {MAX_WINDOWS_PATH - len(NAME) - 1} characters or fewer."
            )
        taken = [name for name in CONTENTS if (self.root / name).exists()]
        if taken and not (self.root / MARKER).exists():
            raise InputError(f"{self.root / taken[0]} is not Matsmith's. Choose another folder.")

    def claim(self) -> None:
        self.check()
        self.root.mkdir(parents=True, exist_ok=True)
        (self.root / MARKER).write_text(f"Matsmith keeps {', '.join(CONTENTS)} here.\n")

    def _nearest(self) -> Path:
        return next((p for p in (self.root, *self.root.parents) if p.exists()), Path.home())
