"""A .blend travels, so it holds an alias for each folder. Only this computer knows the path."""

import hashlib
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from matsmith.contract.models import Model, Origin

from .runtime.home import default_folder

PREFIX = "folder:"

_known: dict[str, str] = {}


def hide(path: str, name: str = "") -> str:
    """What to store. A path inside the .blend's own folder tells nothing, and stays as it is."""
    if not path.strip() or (path.startswith("//") and ".." not in path):
        return path
    alias = unknown(name) + hashlib.sha256(path.encode()).hexdigest()[:16]
    _known[alias] = path
    with suppress(OSError):  # With a read-only home, the alias lasts until Blender quits.
        _file(alias).parent.mkdir(parents=True, exist_ok=True)
        _file(alias).write_text(path, "utf-8")
    return alias


def hide_model(location: str) -> str:
    """A folder keeps its last name, which its recipes have too."""
    is_folder = Model.at(location.strip()).origin == Origin.FOLDER
    return hide(location, PureWindowsPath(location).name) if is_folder else location


def reveal(stored: str) -> str | None:
    """`None` for a folder that was chosen on another computer."""
    if not stored.startswith(PREFIX):
        return stored
    if stored not in _known:
        with suppress(OSError):
            _known[stored] = _file(stored).read_text("utf-8")
    return _known.get(stored)


def unknown(name: str) -> str:
    """The alias of a folder of which only the name is known."""
    return f"{PREFIX}{name}:"


def name_of(alias: str) -> str:
    return alias.removeprefix(PREFIX).rpartition(":")[0]


def _file(alias: str) -> Path:
    return default_folder() / "paths" / hashlib.sha256(alias.encode()).hexdigest()[:16]
