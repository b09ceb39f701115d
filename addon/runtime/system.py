"""What the operating system has to bring, and its limit on paths."""

import os
import platform
import sys
from pathlib import Path

from matsmith.contract.errors import MatsmithError

# The oldest for which every pinned package has a wheel.
OLDEST_MACOS, OLDEST_DARWIN, OLDEST_GLIBC = 15, 24, (2, 28)
VC_RUNTIME = ("vcruntime140.dll", "vcruntime140_1.dll", "msvcp140.dll")
VC_ADDRESS = "https://aka.ms/vs/17/release/vc_redist.x64.exe"


def check() -> None:
    """Before gigabytes are downloaded that could not run."""
    if sys.platform == "win32":
        # Blender brings a copy for itself, so loading them here would prove nothing.
        folder = Path(os.environ["SYSTEMROOT"], "System32")
        if not all((folder / name).exists() for name in VC_RUNTIME):
            raise MatsmithError(
                f"The generator needs Microsoft's Visual C++ Redistributable. Install it from "
                f"{VC_ADDRESS}, and press Set Up again."
            )
    elif sys.platform == "darwin":
        if int(platform.release().partition(".")[0]) < OLDEST_DARWIN:
            raise MatsmithError(f"The generator needs macOS {OLDEST_MACOS} or later.")
    elif (glibc := platform.libc_ver()[1]) and tuple(map(int, glibc.split("."))) < OLDEST_GLIBC:
        raise MatsmithError("The generator needs glibc {}.{} or later.".format(*OLDEST_GLIBC))


def unlimited(path: Path) -> Path:
    """The form in which Windows takes over 259 characters. torch has files 219 below our folder."""
    text = str(path.absolute())
    if sys.platform != "win32" or text.startswith("\\\\?\\"):
        return path
    return type(path)(f"\\\\?\\UNC{text[1:]}" if text.startswith("\\\\") else f"\\\\?\\{text}")
