"""The commands that start the worker and the installer."""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from matsmith import contract
from matsmith.contract.errors import InputError

from ..preferences import own_command, worker_options
from ..runtime.home import BUNDLE, Home, matsmith_in
from .client import Launch

# Run by Blender's Python, which it leaves as it is.
BOOT = "import sys; sys.path += sys.argv[1:]; from runtime.installer import main; main()"


def needs_set_up() -> bool:
    return not own_command() and not Home.current().proof()


def worker() -> Launch:
    if command := own_command():
        command = " ".join([command, *worker_options()])
        try:
            return Launch(command if os.name == "nt" else tuple(shlex.split(command)))
        except ValueError as error:
            raise InputError(f"The worker `{command}` cannot be started: {error}") from error
    home = Home.current()
    if not home.proof():
        raise InputError("Matsmith is not set up. Press Set Up, or call bpy.ops.matsmith.set_up().")
    with suppress(OSError):
        home.receipt.touch()  # An environment that goes unused for long is cleared away.
    ours = (*matsmith_in(home.environment), "worker", *worker_options())
    return Launch(ours, tuple(home.variables.items()))


def installer() -> Launch:
    folders = (BUNDLE, Path(contract.__file__).parents[2])
    return Launch((sys.executable, "-I", "-B", "-X", "utf8", "-c", BOOT, *map(str, folders)))
