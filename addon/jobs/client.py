"""The worker process as Blender sees it. No call here waits for it, and none needs bpy."""

import os
import signal
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from matsmith.contract import VERSION
from matsmith.contract.errors import MatsmithError
from matsmith.contract.messages import PROTOCOL, Decoder, Message, ProtocolError

# A pipe holds 4 to 64 KB. In mid-frame it pays to stay on it this long, in seconds, on each poll.
BURST = 0.02
# These describe Blender's Python and would derail the worker's.
FOREIGN_VARIABLES = ("PYTHONHOME", "PYTHONPATH")


class WorkerError(MatsmithError):
    """The worker cannot be started, or has gone."""


@dataclass(frozen=True)
class Launch:
    command: str | tuple[str, ...]
    variables: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        return self.command if isinstance(self.command, str) else " ".join(self.command)[:120]


# Those that have been told to go. They are waited for, or they would linger as zombies.
_leaving: list[subprocess.Popen[bytes]] = []


class Client:
    def __init__(self, launch: Launch, log: Path) -> None:
        self.launch, self._log = launch, log
        _leaving[:] = [process for process in _leaving if process.poll() is None]
        inherited = {k: v for k, v in os.environ.items() if k not in FOREIGN_VARIABLES}
        self._decoder = Decoder()
        self._outbox: deque[memoryview] = deque()
        self._greeted = False
        try:
            with log.open("ab") as errors:
                self._log_start = errors.tell()
                self.process = subprocess.Popen(
                    launch.command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    bufsize=0,
                    env=inherited | dict(launch.variables),
                    # Its own group: it ends with its children, and ssh cannot ask on a terminal.
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
        except (OSError, ValueError) as error:
            raise WorkerError(f"The worker `{launch}` cannot be started: {error}") from error
        assert self.process.stdin and self.process.stdout
        self._input, self._output = self.process.stdin, self.process.stdout
        _never_block(self._input)
        _never_block(self._output)

    @property
    def mid_frame(self) -> bool:
        return self._decoder.mid_frame or bool(self._outbox)

    @property
    def has_gone(self) -> bool:
        return self._input.closed or self.process.poll() is not None

    def send(self, message: Message) -> None:
        self._outbox.extend(memoryview(part) for part in message.parts() if part)

    def poll(self) -> list[Message]:
        """Move what the pipes will take in both directions, and return the whole messages."""
        messages: list[Message] = []
        deadline = time.monotonic() + BURST
        while True:
            self._write()
            gone = self.has_gone
            data = self._read()
            if gone and not data and not messages:
                raise WorkerError(
                    f"The worker stopped: {self._last_words()} Its log is {self._log}"
                )
            try:
                messages += filter(self._admit, self._decoder.feed(data))
            except ProtocolError as error:
                raise WorkerError(f"`{self.launch}` is not a Matsmith worker. {error}") from error
            if time.monotonic() > deadline or not (data or self.mid_frame):
                return messages

    def dismiss(self) -> None:
        """Ends the process, from any thread. A worker behind ssh ends when its input closes."""
        self._input.close()
        # On Windows a kill would leave its children behind, and it leaves by itself.
        if sys.platform != "win32" and self.process.returncode is None:
            with suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.dismiss()
        self._output.close()
        _leaving.append(self.process)

    def _admit(self, message: Message) -> bool:
        if self._greeted:
            return True
        if message.kind != "hello" or message.body.get("protocol") != PROTOCOL:
            raise WorkerError(
                f"The worker is Matsmith {message.body.get('version')}, which cannot serve this "
                f"add-on ({VERSION}). Install the same version on both sides."
            )
        self._greeted = True
        return False

    def _write(self) -> None:
        if not self._outbox or self._input.closed:
            return
        try:
            # A Windows pipe that never blocks takes nothing of a write larger than its buffer.
            part = self._outbox[0][:4096] if sys.platform == "win32" else self._outbox[0]
            written = os.write(self._input.fileno(), part)
        except OSError:
            return  # The pipe is full, or the worker has gone, which `poll` reports.
        self._outbox[0] = self._outbox[0][written:]
        if not self._outbox[0]:
            self._outbox.popleft()

    def _read(self) -> bytes:
        try:
            return os.read(self._output.fileno(), 2**16)
        except OSError:
            return b""  # Empty for now. A worker that has gone shows in its exit status.

    def _last_words(self) -> str:
        lines = (
            self._log.read_bytes()[self._log_start :].decode(errors="replace").strip().splitlines()
        )
        return f"exit status {self.process.returncode}. {lines[-1][:200] if lines else ''}".strip()


def _never_block(pipe: IO[bytes]) -> None:
    if sys.platform == "win32" and sys.version_info < (3, 12):
        import ctypes
        import msvcrt

        pipe_nowait = ctypes.c_ulong(1)
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(pipe.fileno()))
        if not ctypes.windll.kernel32.SetNamedPipeHandleState(
            handle, ctypes.byref(pipe_nowait), None, None
        ):
            raise ctypes.WinError()
    else:
        os.set_blocking(pipe.fileno(), False)
