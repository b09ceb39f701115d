"""Measuring, moving and deleting large folders, which Windows makes hard in several ways."""

import os
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from matsmith.contract.errors import MatsmithError

from .home import python_in

# A virus scanner holds a new file for a moment, and a dismissed worker takes one to leave.
HELD_SECONDS = 10.0


def unlimited(path: Path) -> Path:
    """The form in which Windows takes over 259 characters. torch has files 219 below our folder."""
    text = str(path.absolute())
    if sys.platform != "win32" or text.startswith("\\\\?\\"):
        return path
    return type(path)(f"\\\\?\\UNC{text[1:]}" if text.startswith("\\\\") else f"\\\\?\\{text}")


def bytes_in(folder: Path) -> int:
    """Windows lists the sizes with the names, except for a file that is still being written."""
    total, pending = 0, [str(unlimited(folder))]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:  # uv moves files meanwhile.
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                else:
                    total += entry.stat(follow_symlinks=False).st_size or os.lstat(entry).st_size
    return total


def check_unused(environment: Path) -> None:
    """Windows would let only a part of a running one go. It lets nobody write to its program."""
    if sys.platform == "win32" and (python := python_in(environment)).exists():
        try:
            _when_free(lambda: python.open("r+b").close())
        except PermissionError as error:
            raise MatsmithError(
                "Another Blender is using the generator. Close it first."
            ) from error


def replace(new: Path, folder: Path) -> None:
    old = folder.with_suffix(".old")
    delete(old)
    if folder.exists():
        _when_free(lambda: folder.rename(old))
    try:
        _when_free(lambda: new.rename(folder))
    except OSError:
        with suppress(OSError):
            old.rename(folder)
        raise
    with suppress(OSError):
        delete(old)


def delete(folder: Path) -> None:
    """A link or a junction to a folder elsewhere is removed, and not followed."""
    try:
        folder.readlink()
    except OSError:
        if folder.exists():
            _when_free(lambda: shutil.rmtree(unlimited(folder)))
    else:
        folder.unlink()


def _when_free(act: Callable[[], object]) -> None:
    deadline = time.monotonic() + HELD_SECONDS
    while sys.platform == "win32" and time.monotonic() < deadline:
        with suppress(PermissionError):
            act()
            return
        time.sleep(0.2)
    act()
