"""Running programs from the project's root."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / ".build"


def run(*command: object, **variables: str) -> None:
    subprocess.run(
        [str(part) for part in command], check=True, cwd=ROOT, env=os.environ | variables
    )
