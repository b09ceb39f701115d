"""The wheel, and the extension zips around it."""

import hashlib
import json
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

from buildlib.environments import CONSTRAINTS, pinned, tools, uv
from buildlib.shell import ROOT, run

MANIFEST = ROOT / "blender_manifest.toml"
# Blender's name for each, and the tag of its wheels.
PLATFORMS = {
    "windows-x64": "win_amd64",
    "linux-x64": "manylinux_2_17_x86_64",
    "macos-arm64": "macosx_11_0_arm64",
}


def dist() -> Path:
    (ROOT / "dist").mkdir(exist_ok=True)
    return ROOT / "dist"


def build_wheel(folder: Path) -> Path:
    uv("build", "--wheel", "--no-create-gitignore", "--out-dir", folder)
    (wheel,) = tomllib.loads(MANIFEST.read_text("utf-8"))["wheels"]
    return folder / Path(wheel).name


def uv_wheel(platform: str) -> Path:
    requirement, tag = pinned("uv"), PLATFORMS[platform]
    pattern = f"{requirement.replace('==', '-')}-*{tag}*.whl"
    if not any((ROOT / "wheels").glob(pattern)):
        download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--platform", tag]
        run(tools(), "-m", "pip", *download, "--dest", ROOT / "wheels", requirement)
    return next((ROOT / "wheels").glob(pattern))


def this_platform() -> str:
    return {"win32": "windows-x64", "darwin": "macos-arm64"}.get(sys.platform, "linux-x64")


def build_zip(platform: str | None = None, wheel: Path | None = None) -> Path:
    """uv's wheel is left out of the manifest, so that Blender does not install it."""
    platform, text = platform or this_platform(), MANIFEST.read_text("utf-8")
    manifest = tomllib.loads(text)
    path = dist() / f"{manifest['id']}-{manifest['version']}-{platform}.zip"
    with tempfile.TemporaryDirectory(dir=dist()) as staging:
        with zipfile.ZipFile(Path(staging, path.name), "w", zipfile.ZIP_DEFLATED) as archive:
            for file in sorted((ROOT / "addon").rglob("*.py")):
                archive.write(file, file.relative_to(ROOT / "addon"))
            archive.writestr(MANIFEST.name, f'platforms = ["{platform}"]\n{text}')
            for file in (CONSTRAINTS, ROOT / "LICENSE"):
                archive.write(file, file.name)
            for file in (wheel or build_wheel(Path(staging)), uv_wheel(platform)):
                archive.write(file, f"wheels/{file.name}", zipfile.ZIP_STORED)
        return Path(staging, path.name).replace(path)


def build_repository() -> list[Path]:
    """A zip for each platform, and the index that makes `dist` an extension repository."""
    manifest = tomllib.loads(MANIFEST.read_text("utf-8"))
    del manifest["wheels"]
    wheel = build_wheel(ROOT / "wheels")
    zips = {platform: build_zip(platform, wheel) for platform in PLATFORMS}
    entries = [
        manifest
        | {
            "platforms": [platform],
            "archive_url": f"./{path.name}",
            "archive_size": path.stat().st_size,
            "archive_hash": f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}",
        }
        for platform, path in zips.items()
    ]
    index = dist() / "index.json"
    index.write_text(json.dumps({"version": "v1", "blocklist": [], "data": entries}, indent=2))
    return [*zips.values(), index]
