"""What bpy and the window test need from a Debian-like system. Elsewhere nothing is installed."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from buildlib.shell import ROOT, WORK, made_once, run

BPY_LIBRARIES = (
    "libgl1 libx11-6 libxext6 libxfixes3 libxi6 libxrender1 libxt6 libsm6 libice6 libxkbcommon0 "
    "libegl1 libegl-mesa0 libgl1-mesa-dri"
)
WINDOW_TOOLS = "xvfb xauth xdotool"
BOOTSTRAP_TOOLS = "mmdebstrap debian-archive-keyring bubblewrap"
BLENDER_PACKAGES = (
    "blender,libgl1-mesa-dri,libglx-mesa0,libegl1,libgl1,python3-numpy,python3-requests"
)


def install(packages: str) -> bool:
    """Install as root, or else say what to install. Returns whether the packages are there."""
    if not shutil.which("apt-get"):
        return False
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}\n", *packages.split()]
    found = subprocess.run(query, capture_output=True, text=True)
    if found.returncode == 0 and set(found.stdout.split()) == {"installed"}:
        return True
    if os.geteuid() != 0:
        print(f"If a step below lacks a library or a tool: sudo apt-get install {packages}")
        return False
    subprocess.run(["apt-get", "update", "-qq"])  # One unreachable source need not stop us.
    command = ["apt-get", "install", "-qq", "--yes", "--no-install-recommends", *packages.split()]
    run(*command, DEBIAN_FRONTEND="noninteractive")
    return True


def install_bpy_libraries() -> None:
    install(BPY_LIBRARIES)


def bootstrap(folder: Path, *options: str) -> None:
    """Packages of Debian 13, in a root of their own."""
    install(BOOTSTRAP_TOOLS)
    run("mmdebstrap", "--quiet", *options, "trixie", folder)


def windowed_blender() -> str | None:
    """The command of a whole Blender: MATSMITH_BLENDER, one on PATH, or Debian's in a sandbox."""
    install(WINDOW_TOOLS)
    if given := os.environ.get("MATSMITH_BLENDER"):
        return given
    if found := shutil.which("blender"):
        return shlex.quote(found)
    root = WORK / "blender"
    if not (root.exists() or (shutil.which("apt-get") and os.geteuid() == 0)):
        return None
    made_once(root, lambda part: bootstrap(part, "--variant=apt", f"--include={BLENDER_PACKAGES}"))
    sandbox = ["bwrap", "--die-with-parent", "--ro-bind", str(root), "/", "--bind", "/tmp", "/tmp"]
    # The worker starts inside, so it needs the project and its Python there.
    for folder in {ROOT, Path(sys.base_prefix)} - {Path("/usr")}:
        (root / folder.relative_to("/")).mkdir(parents=True, exist_ok=True)
        sandbox += ["--ro-bind", str(folder), str(folder)]
    return shlex.join([*sandbox, "--dev", "/dev", "--proc", "/proc", "blender"])
