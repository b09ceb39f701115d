"""The wheel, and the extension zip around it."""

import tomllib
import zipfile
from pathlib import Path

from buildlib.environments import uv
from buildlib.shell import ROOT

MANIFEST = ROOT / "blender_manifest.toml"


def dist() -> Path:
    (ROOT / "dist").mkdir(exist_ok=True)
    return ROOT / "dist"


def build_wheel() -> Path:
    uv("build", "--wheel", "--no-create-gitignore", "--out-dir", ROOT / "wheels")
    (wheel,) = tomllib.loads(MANIFEST.read_text("utf-8"))["wheels"]
    return ROOT / str(wheel)


def build_zip() -> Path:
    manifest = tomllib.loads(MANIFEST.read_text("utf-8"))
    wheel = build_wheel()
    path = dist() / f"{manifest['id']}-{manifest['version']}.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted((ROOT / "addon").rglob("*.py")):
            archive.write(file, file.relative_to(ROOT / "addon"))
        for file in (MANIFEST, ROOT / "LICENSE"):
            archive.write(file, file.name)
        archive.write(wheel, wheel.relative_to(ROOT), zipfile.ZIP_STORED)
    return path
