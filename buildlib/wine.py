"""A stand-in for Windows: Debian's Wine, conda-forge's Python for Windows, and the bpy wheel."""

import os
import shutil
import sys
from functools import partial
from pathlib import Path

from buildlib import environments, package, system
from buildlib.shell import WORK, made_once, run

FOLDER = WORK / "windows"
BPY_PYTHON = "3.11"
# Makes the longest default folder that Set Up accepts, and fits no single code page.
USER = "Zoë Müller-Łukasiewicz 山田太郎 (Studio & Co).DOMAIN"
# Wine asks for FreeType too, but with it and no fonts it never finishes starting.
LIBRARIES = "libc-bin,libunwind8,libgnutls30t64,libz-mingw-w64"
# Wine's own dependencies are for sound, video and windows, and take longer to unpack than it does.
UNPACK_WINE = (
    'cd "$1" && APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get -qq -o APT::Sandbox::User=root '
    "download libwine wine64 && for each in *.deb; do dpkg-deb -x $each . && rm $each; done"
)
# .NET, the browser, menus, the debugger, drivers and the desktop, which can start itself in a loop.
DISABLED = "mscoree,mshtml,winemenubuilder.exe,winedbg.exe,winedevice.exe,explorer.exe"
SETTINGS = {
    "USER": USER,
    "LC_ALL": "C.UTF-8",
    "WINEDEBUG": "-all",
    "WINESERVER": "/usr/lib/wine/wineserver64",
    # numpy needs Microsoft's C runtime, and not Wine's.
    "WINEDLLOVERRIDES": f"{DISABLED}=;ucrtbase=n,b",
    "KMP_AFFINITY": "disabled",  # Or Intel's OpenMP aborts.
}


def obstacle() -> str | None:
    if sys.platform != "linux" or os.uname().machine != "x86_64" or os.geteuid() != 0:
        return "The Windows tests need root on Debian or Ubuntu, on x64."
    if not (shutil.which("apt-get") and shutil.which("micromamba")):
        return "The Windows tests need apt-get and micromamba."
    return None


def pytest(*arguments: str, **variables: str) -> None:
    """Runs tests in the Windows bpy, for a new user on a new drive."""
    system.install("bubblewrap")
    wine = made_once(FOLDER / "wine", _unpack_wine)
    python, workers = (
        made_once(FOLDER / f"python-{version}", partial(_create_python, version))
        for version in (BPY_PYTHON, environments.PYTHON)
    )
    _install_bpy(python)
    (drive := FOLDER / "drive").mkdir(exist_ok=True)
    # The drive is in memory. It and every process of Wine's end with the sandbox.
    sandbox = ["bwrap", "--die-with-parent", "--unshare-pid", "--dev-bind", "/", "/", "--proc"]
    sandbox += ["/proc", "--ro-bind", f"{wine}/usr", "/usr", "--tmpfs", str(drive.resolve())]
    variables |= SETTINGS | {
        "WINEPREFIX": f"{drive}/prefix",
        "WINEPATH": f"Z:{workers}",  # Where Set Up finds it.
        "XDG_RUNTIME_DIR": str(drive),
        "MATSMITH_WINDOWS_ZIP": f"Z:{package.build_zip('windows-x64')}",
    }
    command = [python / "python.exe", "-m", "pytest", "-p", "no:cacheprovider", *arguments]
    run(*sandbox, "/usr/lib/wine/wine64", *command, **variables)


def _unpack_wine(folder: Path) -> None:
    options = ["--variant=extract", f"--include={LIBRARIES}", f"--extract-hook={UNPACK_WINE}"]
    system.bootstrap(folder, *options)
    # What libwine's installation script does: Wine knows its own libraries by this mark.
    zlib = bytearray((folder / "usr/x86_64-w64-mingw32/lib/zlib1.dll").read_bytes())
    zlib[64:96] = b"Wine builtin DLL".ljust(32, b"\0")
    (folder / "usr/lib/x86_64-linux-gnu/wine/x86_64-windows/zlib1.dll").write_bytes(zlib)


def _create_python(version: str, folder: Path) -> None:
    environments.conda(folder, "--platform", "win-64", "--no-pyc", f"python={version}")
    # pip goes there by Linux's rules, and Windows cannot tell the folder from Lib.
    shutil.rmtree(folder / "lib", ignore_errors=True)


def _install_bpy(python: Path) -> None:
    target = python / "Lib/site-packages"
    options = ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", BPY_PYTHON]
    wanted = [f"bpy=={environments.BPY}", *map(environments.pinned, ("pytest", "pillow", "psutil"))]
    environments.uv("pip", "install", "--target", target, *options, *wanted)
