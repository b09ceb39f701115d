"""The virtual environments. bpy has its own, as it pins numpy and must not see torch."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import venv
from pathlib import Path

from buildlib import system
from buildlib.shell import ROOT, WORK, run

CONSTRAINTS = ROOT / "constraints.txt"
PYTHON = (ROOT / ".python-version").read_text().strip()
EXTRAS = {"open_clip": "open-clip-torch torchvision timm ftfy wcwidth", "peft": "peft"}
# All of the add-on's tests run on the first, and the node tree's on the oldest and the newest too.
BPY, OTHER_BPYS = "4.5.18", ("4.2.23", "5.3.1")


def python_in(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def pinned(name: str) -> str:
    return next(line for line in CONSTRAINTS.read_text().split() if line.startswith(f"{name}=="))


def tools() -> Path:
    """The interpreter of an environment with pip and uv."""
    python = python_in(WORK / "uv")
    if not any(python.parent.glob("uv*")):
        venv.create(WORK / "uv", with_pip=True, clear=True)
        run(python, "-m", "pip", "install", "--quiet", "--constraint", CONSTRAINTS, "uv")
    return python


def local_wheels() -> dict[str, str]:
    """uv does not read pip's settings, and a folder of local wheels should serve both."""
    pips = ",".join(os.environ.get("PIP_FIND_LINKS", "").split())
    links = os.environ.get("UV_FIND_LINKS") or pips
    return {"UV_FIND_LINKS": links} if links else {}


def uv(*arguments: object) -> None:
    run(tools(), "-m", "uv", "--quiet", *arguments, **local_wheels())


def conda(folder: Path, *arguments: str) -> None:
    options = ["--yes", "--quiet", "--prefix", folder, "--channel", "conda-forge"]
    run("micromamba", "create", *options, *arguments)


def environment(folder: Path, *requirements: object, python: str = PYTHON) -> Path:
    """Make or update an environment. Returns its interpreter."""
    stamp = folder / "matsmith-stamp.txt"
    wanted = f"{python} {requirements}{CONSTRAINTS.read_text()}"
    wanted += (ROOT / "pyproject.toml").read_text()
    made = stamp.read_text() if stamp.exists() and python_in(folder).exists() else ""
    if made == wanted:
        return python_in(folder)
    print(f"Setting up {folder}", flush=True)
    if not made.startswith(f"{python} "):
        uv("venv", "--clear", "--no-project", "--python", interpreter(python), folder)
    uv("pip", "install", "--python", python_in(folder), *requirements)
    stamp.write_text(wanted)
    return python_in(folder)


def backend() -> Path:
    return environment(ROOT / ".venv", "-c", CONSTRAINTS.name, "--editable", ".", "--group", "dev")


def test_tools(python: Path) -> dict[str, str]:
    """The Khronos validator and the two extras. Returns the variables that point to them.

    The extras stay apart: peft would slow every start, and open_clip brings torchvision, which
    has to match torch's CUDA or it breaks transformers.
    """
    found = {}
    for name, packages in EXTRAS.items():
        target = ["--target", WORK / name, "--no-deps"]
        uv("pip", "install", "--python", python, *target, *map(pinned, packages.split()))
        found[f"MATSMITH_{name.upper()}"] = str(WORK / name)
    if shutil.which("npm"):
        found["MATSMITH_GLTF_VALIDATOR"] = str(node_modules(WORK / "gltf") / "gltf-validator")
    return found


def node_modules(folder: Path) -> Path:
    """The judges of glTF files that package.json names."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "package.json", folder)
    options = ["--loglevel=error", "--engine-strict", "--no-package-lock", "--no-audit"]
    run(shutil.which("npm") or "npm", "install", *options, "--prefix", folder)
    return folder / "node_modules"


def interpreter(version: str) -> str:
    """This one, one that uv finds, conda-forge's where there is micromamba, or uv's own."""
    if version == "{}.{}".format(*sys.version_info):
        return sys.executable
    folder = WORK / f"python-{version}"
    search = [tools(), "-m", "uv", "python", "find", "--no-project", version]
    python = folder / ("python.exe" if sys.platform == "win32" else "bin/python")
    if not python.exists():
        is_found = subprocess.run(list(map(str, search)), capture_output=True).returncode == 0
        if is_found or not shutil.which("micromamba"):
            return version
        conda(folder, f"python={version}")
    return str(python)


def bpy_version() -> str:
    return os.environ.get("MATSMITH_BPY") or BPY


def bpy(version: str = "") -> Path:
    """Each wheel exists for one Python."""
    version = version or bpy_version()
    python = "3.11" if re.match(r"4\.|5\.0", version) else "3.13"
    system.install_bpy_libraries()
    testing = map(pinned, ("pytest", "pillow", "psutil"))
    return environment(WORK / f"bpy-{version}", f"bpy=={version}", *testing, python=python)


def worker_command(python: Path) -> str:
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join([str(python), "-m", "matsmith", "worker"])
