"""The artist's files: reading a photo, and writing a set whole or not at all."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from matsmith.contract.errors import InputError
from matsmith.contract.limits import MAX_IMAGE_BYTES

STAGING, LOCK = ".matsmith", ".lock"


def read_photo(file: Path) -> bytes:
    try:
        if file.stat().st_size > MAX_IMAGE_BYTES:
            raise InputError(f"{file} is over {MAX_IMAGE_BYTES // 10**6} MB.")
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from error


def check_free(folder: Path, names: Iterable[str], *, overwrite: bool) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, so the maps cannot go in it.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} is read-only.")
    for name in names:
        if (folder / name).parent != folder or name == "..":
            raise InputError(f"{name!r} is not a file name.")
        if not overwrite and (folder / name).exists():
            raise InputError(
                f"{folder / name} already exists. Choose another folder or name, or overwrite it."
            )


def write_files(folder: Path, files: Mapping[str, bytes], *, overwrite: bool) -> list[Path]:
    """Every file is written aside first, so that a full disk leaves the folder as it was."""
    check_free(folder, files, overwrite=overwrite)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _clear_staging(folder)
        with _staging(folder) as staging, _locked(staging):
            for name, data in files.items():
                (staging / name).write_bytes(data)
            return [(staging / name).replace(folder / name) for name in files]
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}.") from error


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """Not tempfile's, for two reasons on Windows.

    It tries names for ever where it may not write, and what is moved out of its folders stays
    closed to other users, such as a render farm's.
    """
    staging = folder / f"{STAGING}{secrets.token_hex(4)}"
    staging.mkdir()
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _clear_staging(folder: Path) -> None:
    """Remove what a killed process left. A live one locks its folder before it writes in it."""
    for staging in folder.glob(f"{STAGING}{'?' * 8}/"):
        with suppress(OSError):
            if any(file.name != LOCK for file in staging.iterdir()):
                with _locked(staging) as abandoned:
                    pass
                if abandoned:
                    shutil.rmtree(staging)


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Whether the lock was had. The system lets go of it when a process ends, however it does."""
    with (folder / LOCK).open("ab") as file:
        had = False
        with suppress(OSError):
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            had = True
        yield had
