"""A script: given uv's cache and environments, prints the packages that are damaged.

uv links one copy of each file into its cache and into every environment, and would link it again.
So the damaged files are also deleted from the cache.
"""

import base64
import csv
import hashlib
import sys
from collections.abc import Iterator
from os.path import normpath
from pathlib import Path


def damaged_files(record: Path) -> Iterator[Path]:
    for name, listed, _ in csv.reader(record.read_text("utf-8").splitlines()):
        # Windows does not resolve the `..` of a script's name in a long path.
        file, (kind, _, wanted) = Path(normpath(record.parent.parent / name)), listed.partition("=")
        if not wanted or file.suffix == ".pyc":
            continue
        try:
            with file.open("rb") as stream:
                digest = hashlib.file_digest(stream, kind).digest()
        except OSError:
            digest = b""
        if base64.urlsafe_b64encode(digest).decode().rstrip("=") != wanted:
            yield file


def main(cache: Path, *environments: Path) -> None:
    inodes = set()
    library = "Lib" if sys.platform == "win32" else "lib/*"
    for environment in environments:
        for record in environment.glob(f"{library}/site-packages/*.dist-info/RECORD"):
            if files := list(damaged_files(record)):
                inodes |= {file.stat().st_ino for file in files if file.exists()}
                print(record.parent.name.partition("-")[0])
    for file in list(cache.rglob("*")) if inodes else ():
        if file.is_file() and file.stat().st_ino in inodes:
            file.unlink()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
