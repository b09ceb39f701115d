"""What Set Up meets on other systems and networks, on stand-ins."""

import importlib
import io
import json
import os
import platform
import re
import struct
import subprocess
import sys
import threading
import time
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest

from buildlib import environments
from buildlib.shell import ROOT


@pytest.fixture
def installer(addon):
    return importlib.import_module(f"{addon.runtime.__name__}.installer")


def set_up(installer, home, **body):
    request = installer.Message("install", body={"home": str(home), "online": True, **body})
    (reply,) = installer.Installer().serve(request, lambda _: None)
    return reply.body


def test_a_system_that_cannot_run_it_is_told_before_any_download(installer, tmp_path, monkeypatch):
    def outcome(system):
        with monkeypatch.context() as patch, pytest.raises(Exception) as raised:
            patch.setattr(sys, "platform", system)
            patch.setattr(installer.Home, "claim", lambda _: 1 / 0)
            set_up(installer, tmp_path)
        return str(raised.value)

    def install_runtime(minor):
        fixed_file_info = struct.pack("<IIHH", 0xFEEF04BD, 0x10000, minor, 14)
        for name in installer.system.VC_RUNTIME:
            (tmp_path / "System32" / name).write_bytes(b"MZ" + fixed_file_info + bytes(40))

    monkeypatch.setenv("SYSTEMROOT", str(tmp_path))
    monkeypatch.setattr(platform, "release", lambda: "23.6.0")
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", "2.17"))
    needs = {"win32": "vc_redist.x64.exe", "darwin": "macOS 15", "linux": "glibc 2.28"}
    for system, need in needs.items():
        assert need in outcome(system)
    (tmp_path / "System32").mkdir()
    install_runtime(36)
    assert needs["win32"] in outcome("win32")
    install_runtime(40)
    monkeypatch.setattr(platform, "release", lambda: "24.0.0")
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", "2.28"))
    assert set(map(outcome, needs)) == {"division by zero"}


@pytest.fixture
def arc(installer, monkeypatch):
    """A machine with Intel's graphics. `trials` holds a script for the trial of each build."""
    machine, run = SimpleNamespace(builds=[], trials={}), installer.Tools.run

    def stand_in(tools, home, command, on_tick, **_):
        if "venv" in command:
            (python := installer.python_in(command[-1])).parent.mkdir(parents=True)
            python.touch()
        elif "pip" in command:
            machine.builds.append(command[-1].removeprefix("--torch-backend="))
        elif "doctor" in command:
            script = machine.trials[machine.builds[-1]]
            return run(tools, home, [sys.executable, "-I", "-c", script], on_tick)
        return ""

    monkeypatch.delenv("UV_FIND_LINKS", raising=False)
    monkeypatch.setattr(installer.Tools, "run", stand_in)
    monkeypatch.setattr(installer.builds, "survey", lambda: [installer.builds.Card("intel", "Arc")])
    monkeypatch.setattr(installer.Home, "free_bytes", lambda _: 10**12)
    return machine


def finds(device, faults=""):
    return f"print({json.dumps({'device': device, 'faults': faults})!r})"


@pytest.mark.parametrize(
    ("trial", "builds", "device", "said"),
    [
        (finds("xpu"), ["xpu"], "xpu", "^$"),
        (finds("cpu", "xpu: Its kernels fail."), ["xpu"], "cpu", "^xpu: Its kernels fail.$"),
        (finds("cpu"), ["xpu"], "cpu", "does not see the graphics card"),
        ("raise OSError('no free memory')", ["xpu", "cpu"], "cpu", "card failed.*no free memory"),
        ("import os; os.kill(os.getpid(), 9)", ["xpu", "cpu"], "cpu", "card failed.*press Repair"),
    ],
)
def test_a_card_that_fails_gives_way_to_the_cpu(
    installer, arc, tmp_path, trial, builds, device, said
):
    arc.trials = {"xpu": trial, "cpu": finds("cpu")}
    proof = set_up(installer, tmp_path, repair=False)
    assert (arc.builds, proof["device"]) == (builds, device) and re.search(said, proof["faults"])


def test_an_older_card_gets_the_last_torch_that_was_built_for_it(
    installer, arc, tmp_path, monkeypatch
):
    builds = installer.builds
    monkeypatch.setattr(builds, "survey", lambda: [builds.Card("nvidia", "GTX 1060", 6.1, 580)])
    arc.trials = {"cu126": finds("cuda")}
    assert set_up(installer, tmp_path, repair=False)["device"] == "cuda"
    ours, given = (
        set(file.read_text().split())
        for file in (environments.CONSTRAINTS, tmp_path / "tools/constraints.txt")
    )
    assert (ours - given, given - ours) == ({environments.pinned("torch")}, {"torch==2.14.1"})


@pytest.mark.parametrize(("online", "cause"), [(True, "No route."), (False, "access is off")])
def test_with_no_python_to_be_had_it_says_where_to_get_one(
    installer, arc, tmp_path, monkeypatch, online, cause
):
    def refuse(*_, **__):
        raise installer.ToolError("No route.")

    monkeypatch.setattr(installer.Tools, "run", refuse)
    with pytest.raises(installer.MatsmithError, match=rf"Python 3\.14 .*{cause}.*python\.org"):
        set_up(installer, tmp_path, repair=False, online=online)


def test_a_repair_that_fails_on_the_cpu_too_keeps_what_there_was(installer, arc, tmp_path):
    arc.trials = {"xpu": finds("xpu")}
    before = set_up(installer, tmp_path, repair=False)
    arc.trials = dict.fromkeys(("xpu", "cpu"), "raise SystemExit('broken')")
    with pytest.raises(installer.MatsmithError, match=r"does not run\. broken"):
        set_up(installer, tmp_path, repair=True)
    assert installer.Home(tmp_path).proof() == before


@pytest.mark.parametrize("refusals", [2, 1000])
def test_windows_waits_for_a_folder_that_a_scanner_holds(
    installer, tmp_path, monkeypatch, refusals
):
    folder, new, rename, tries = tmp_path / "env", tmp_path / "env.new", Path.rename, count()
    for each in (folder, new):
        each.mkdir()
        (each / "name").write_text(each.name)

    def held(path, target):
        if path == new and next(tries) < refusals:
            raise PermissionError
        return rename(path, target)

    with monkeypatch.context() as patch, suppress(PermissionError):
        patch.setattr(sys, "platform", "win32")
        patch.setattr(Path, "rename", held)
        patch.setattr(installer.folders, "unlimited", lambda path: path)
        clock = SimpleNamespace(monotonic=count().__next__, sleep=lambda _: None)
        patch.setattr(installer.folders, "time", clock)
        installer.folders.replace(new, folder)
    assert (folder / "name").read_text() == ("env.new" if refusals == 2 else "env")


def test_a_folder_that_was_moved_behind_a_link_is_not_deleted(installer, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/model").touch()
    (tmp_path / "models").symlink_to(tmp_path / "elsewhere")
    installer.folders.delete(tmp_path / "models")
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["elsewhere", "model"]


class WindowsFolder(PureWindowsPath):
    def absolute(self):
        return self

    def readlink(self):
        raise OSError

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
        installer.folders.delete(WindowsFolder(folder))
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


@pytest.mark.parametrize(
    ("name", "python"), [("CPU", "3.14"), ("CPU", "3.15"), ("CUDA_12", "3.14"), ("ROCM", "3.14")]
)
def test_the_pins_have_wheels_for_every_system(installer, name, python, tmp_path):
    build, pins = getattr(installer.builds, name), tmp_path / "pins.txt"
    assert python in build.pythons and build.pythons[0] == environments.PYTHON
    pins.write_text(build.pins(environments.CONSTRAINTS.read_text()))
    torch = f"torch=={build.torch}" if build.torch else environments.pinned("torch")

    def resolves(target, macos=installer.system.OLDEST_MACOS):
        command = [environments.tools(), "-m", "uv", "pip", "compile", "-q", "pyproject.toml"]
        command += ["--only-binary=:all:", "-c", pins, "--python-version", python]
        variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": f"{macos}.0", "UV_FIND_LINKS": ""}
        command += ["--python-platform", target]
        return subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)

    linux = "x86_64-manylinux_{}_{}".format(*installer.system.OLDEST_GLIBC)
    for target in ("x86_64-pc-windows-msvc", linux, "aarch64-apple-darwin"):
        done = resolves(target)
        assert done.returncode == 0, done.stderr
        found = set(re.findall(r"^\S+==\S+", done.stdout, re.MULTILINE))
        loose = found - set(pins.read_text().split())
        assert torch in found
        assert all(each.startswith(("nvidia-", "cuda-", "triton")) for each in loose), loose
    # So no Mac is turned away that could have run it.
    assert resolves("aarch64-apple-darwin", macos=installer.system.OLDEST_MACOS - 1).returncode
