"""Runs the second Blender for the queue. That prints as it starts, so it cannot hold the pipe."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress

from matsmith.contract.errors import InputError, MatsmithError
from matsmith.contract.messages import MAX_ATTACHED_BYTES, Message
from matsmith.contract.progress import Listener, Progress
from matsmith.contract.serving import serve

from .order import ORDER, OUT, OUTCOME, PROGRESS, Order, boot

POLL_SECONDS = 0.1


class Supervisor:
    def __init__(self) -> None:
        self._blender: subprocess.Popen[bytes] | None = None

    def serve(self, request: Message, report: Listener) -> Iterator[Message]:
        order = Order(**json.loads(request.attachments[ORDER]))
        try:
            order.path(ORDER).write_bytes(request.attachments[ORDER])
            remarks = self._run(order, report)
            # The scene's own file comes first: if it is open elsewhere, nothing is replaced.
            files = sorted(order.path(OUT).iterdir(), key=lambda file: file.name != order.name)
            if sum(file.stat().st_size for file in files) > MAX_ATTACHED_BYTES:
                raise InputError("The export is over 2 GB. Select less, or lower the density.")
            contents = {file.name: file.read_bytes() for file in files}
        finally:
            self.recover()
            shutil.rmtree(order.folder, ignore_errors=True)
        yield Message("result", body={"remarks": remarks}, attachments=contents)

    def recover(self) -> None:
        if self._blender:
            self._blender.kill()
            self._blender.wait()

    def _run(self, order: Order, report: Listener) -> list[str]:
        own = dict.fromkeys(("BLENDER_USER_RESOURCES", "TMPDIR", "TEMP"), order.folder)
        progress = Progress("Opening a copy")
        with order.path(PROGRESS).open("w+", encoding="utf-8") as told:
            self._blender = blender = subprocess.Popen(
                [*order.blender, boot("converting", order.folder)],
                stdout=subprocess.DEVNULL,
                env=os.environ | own,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            while blender.poll() is None:
                for line in told.readlines():
                    progress = Progress(**json.loads(line))
                report(progress)
                with suppress(subprocess.TimeoutExpired):
                    blender.wait(POLL_SECONDS)
        if blender.returncode or not order.path(OUTCOME).exists():
            # Only a signal, or one of Windows' own statuses, means that the system ended it.
            hint = "" if 0 <= blender.returncode < 256 else " It may have run out of memory."
            raise MatsmithError(
                f"The Blender that was exporting stopped with status {blender.returncode}, at "
                f'"{progress.stage}".{hint} Nothing was written.'
            )
        outcome = json.loads(order.path(OUTCOME).read_text("utf-8"))
        if "error" in outcome:
            raise MatsmithError(outcome["error"])
        return list(outcome["remarks"])


def main() -> None:
    supervisor = Supervisor()
    serve(supervisor, supervisor.recover)
