"""Running programs from the project's root, and keeping what they make."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / ".build"


def run(*command: object, **variables: str) -> None:
    # uv compiles nothing, so without bytecode each start of torch would take many seconds more.
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables
    subprocess.run([str(part) for part in command], check=True, cwd=ROOT, env=variables)


def made_once(folder: Path, make: Callable[[Path], None]) -> Path:
    """It is made under another name, so that one that was interrupted is not taken for whole."""
    if not folder.exists():
        print(f"Setting up {folder}", flush=True)
        part = folder.with_name(f"{folder.name}.part")
        shutil.rmtree(part, ignore_errors=True)
        part.parent.mkdir(parents=True, exist_ok=True)
        make(part)
        part.rename(folder)
    return folder
