"""A script: prints the packages of an environment whose files no longer match their hashes."""

import base64
import hashlib
import sys
from importlib import metadata
from pathlib import Path


def is_intact(file: metadata.PackagePath) -> bool:
    if not file.hash:
        return True
    try:
        with Path(file.locate()).open("rb") as stream:
            digest = hashlib.file_digest(stream, file.hash.mode).digest()
    except OSError:
        return False
    return base64.urlsafe_b64encode(digest).decode().rstrip("=") == file.hash.value


if __name__ == "__main__":
    for pattern in ("lib/*/site-packages", "Lib/site-packages"):
        for folder in Path(sys.argv[1]).glob(f"{pattern}/*.dist-info"):
            if not all(map(is_intact, metadata.PathDistribution(folder).files or ())):
                print(folder.name.partition("-")[0])
