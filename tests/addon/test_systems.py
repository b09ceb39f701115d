"""What Set Up meets on other systems and networks, on stand-ins."""

import importlib
import io
import os
import platform
import subprocess
import sys
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path, PureWindowsPath

import pytest

from buildlib import environments
from buildlib.shell import ROOT


@pytest.fixture
def installer(addon):
    return importlib.import_module(f"{addon.runtime.__name__}.installer")


def test_a_system_that_cannot_run_it_is_told_before_any_download(installer, tmp_path, monkeypatch):
    def set_up(system):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", system)
            patch.setattr(installer.builds, "survey", lambda: 1 / 0)
            installer.Installer()._install(installer.Home(tmp_path), lambda _: None, True, False)

    monkeypatch.setenv("SYSTEMROOT", str(tmp_path))
    monkeypatch.setattr(platform, "release", lambda: "23.6.0")
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", "2.17"))
    needs = {"win32": r"Visual C\+\+.*vc_redist", "darwin": "macOS 15", "linux": r"glibc 2\.28"}
    for system, need in needs.items():
        with pytest.raises(installer.MatsmithError, match=need):
            set_up(system)
    (tmp_path / "System32").mkdir()
    for name in installer.system.VC_RUNTIME:
        (tmp_path / "System32" / name).touch()
    monkeypatch.setattr(platform, "release", lambda: "24.0.0")
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", "2.28"))
    for system in needs:
        with pytest.raises(ZeroDivisionError):
            set_up(system)


class WindowsFolder(PureWindowsPath):
    def absolute(self):
        return self

    def is_symlink(self):
        return False

    def exists(self):
        return True


@pytest.mark.parametrize(
    ("folder", "deleted"),
    [(r"C:\Users\Zoë\env", r"\\?\C:\Users\Zoë\env"), (r"\\nas\me\env", r"\\?\UNC\nas\me\env")],
)
def test_windows_deletes_by_the_long_form_of_a_path(installer, monkeypatch, folder, deleted):
    with monkeypatch.context() as patch:
        patch.setattr(installer.shutil, "rmtree", (asked := []).append)
        patch.setattr(sys, "platform", "win32")
        installer._delete(WindowsFolder(folder))
    assert list(map(str, asked)) == [deleted]


def test_the_stores_blender_keeps_out_of_its_private_appdata(addon, monkeypatch, tmp_path):
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path))
    for program, parent in (("WindowsApps", Path.home()), ("Blender Foundation", tmp_path)):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", "win32")
            patch.setattr(sys, "executable", rf"C:\Program Files\{program}\Blender\python.exe")
            folder = addon.runtime.home.default_folder()
        assert folder == parent / "Matsmith"


def test_a_download_that_stalls_is_not_started_again(installer, tmp_path, monkeypatch):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as wheel:
        wheel.writestr("slow.py", bytes(200_000))
        wheel.writestr("slow-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: slow\nVersion: 1")
        wheel.writestr("slow-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("slow-1.dist-info/RECORD", "")
    data, downloads = file.getvalue(), []

    class Stalling(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            downloads.append(self.path)
            self.wfile.write(data[:100_000])
            time.sleep(11)
            self.wfile.write(data[100_000:])

    for name in [name for name in os.environ if name.startswith("UV_HTTP_")]:
        monkeypatch.delenv(name)
    home = installer.Home(tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), Stalling) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/slow-1-py3-none-any.whl"
        install = ["pip", "install", "--python", sys.executable, "--target", "here", address]
        try:
            installer.Tools().run(home, [installer.unpack_uv(home), *install], lambda: None)
        finally:
            server.shutdown()
    assert (tmp_path / "here/slow.py").exists() and len(downloads) <= 2  # One reads the metadata.


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13"])
def test_the_pins_have_wheels_for_every_system(installer, python):
    def resolves(target, macos=installer.system.OLDEST_MACOS):
        command = [environments.tools(), "-m", "uv", "pip", "compile", "-q", "pyproject.toml"]
        command += ["--only-binary=:all:", "-c", "constraints.txt", "--python-version", python]
        variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": f"{macos}.0", "UV_FIND_LINKS": ""}
        command += ["--python-platform", target]
        return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)

    linux = "x86_64-manylinux_{}_{}".format(*installer.system.OLDEST_GLIBC)
    for target in ("x86_64-pc-windows-msvc", linux, "aarch64-apple-darwin"):
        assert (done := resolves(target)).returncode == 0, done.stderr
    assert resolves("aarch64-apple-darwin", macos=12).returncode
