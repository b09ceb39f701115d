"""What the operating system has to bring."""

import os
import platform
import struct
import sys
from pathlib import Path

from matsmith.contract.errors import MatsmithError

# The oldest for which every pinned package has a wheel.
OLDEST_MACOS, OLDEST_DARWIN, OLDEST_GLIBC = 15, 24, (2, 28)
VC_RUNTIME = (
    "vcruntime140.dll",
    "vcruntime140_1.dll",
    "vcruntime140_threads.dll",
    "msvcp140.dll",
    "msvcp140_atomic_wait.dll",
)
# With an older msvcp140, torch crashes as it loads, at its first std::mutex.
OLDEST_VC_RUNTIME = (14, 40)
VERSION_MARK = struct.pack("<II", 0xFEEF04BD, 0x10000)
VC_ADDRESS = "https://aka.ms/vc14/vc_redist.x64.exe"


def check() -> None:
    """Before gigabytes are downloaded that could not run."""
    if sys.platform == "win32":
        # Blender brings a copy for itself, so loading them here would prove nothing.
        folder = Path(os.environ["SYSTEMROOT"], "System32")
        if min(_version_of(folder / name) for name in VC_RUNTIME) < OLDEST_VC_RUNTIME:
            raise MatsmithError(
                "The generator needs a current Microsoft Visual C++ Redistributable. Install it "
                f"from {VC_ADDRESS}, and try again."
            )
    elif sys.platform == "darwin":
        if int(platform.release().partition(".")[0]) < OLDEST_DARWIN:
            raise MatsmithError(f"The generator needs macOS {OLDEST_MACOS} or later.")
    elif (glibc := platform.libc_ver()[1]) and tuple(map(int, glibc.split("."))) < OLDEST_GLIBC:
        raise MatsmithError("The generator needs glibc {}.{} or later.".format(*OLDEST_GLIBC))


def _version_of(library: Path) -> tuple[int, int]:
    """From a Windows library's VS_FIXEDFILEINFO. One that is missing has version 0."""
    try:
        data = library.read_bytes()
        minor, major = struct.unpack_from("<HH", data, data.rindex(VERSION_MARK) + 8)
    except (OSError, ValueError):
        return 0, 0
    return major, minor
