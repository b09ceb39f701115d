"""The package outside the checkout, with no network."""

import os
import subprocess

import pytest

from buildlib import environments, package
from buildlib.shell import ROOT

NO_NETWORK = """
import os, sys
def refuse(event, _):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        os._exit(77)
sys.addaudithook(refuse)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Of one environment, as compiling torch's bytecode is most of the time."""
    return tmp_path_factory.mktemp("installed") / "env"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_starter_generates_offline(source, folder, tmp_path):
    requirement = package.build_wheel(tmp_path) if source == "wheel" else f"git+{ROOT.as_uri()}"
    python = environments.environment(folder, "--reinstall-package", "matsmith", requirement)
    (tmp_path / "sitecustomize.py").write_text(NO_NETWORK)
    variables = {"PYTHONPATH": str(tmp_path), "HF_HOME": str(tmp_path / "empty")}

    def run(*command):
        env = os.environ | variables
        done = subprocess.run(command, cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True)
        return done.returncode, done.stderr

    assert run(python, "-c", "import socket; socket.getaddrinfo('localhost', 1)") == (77, "")
    arguments = "generate", "oak planks", "--model", "starter", "--out", "x"
    assert run(python.with_name("matsmith"), *arguments) == (0, "")
    assert len(list((tmp_path / "x").glob("oak_planks*"))) == 7
