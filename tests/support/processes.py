"""The product as a user runs it: in its own process."""

import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

from matsmith.contract.messages import Decoder
from matsmith.contract.models import DEFAULT_MODEL
from matsmith.contract.recipe import Role
from matsmith.contract.request import Request

MATSMITH = [sys.executable, "-m", "matsmith"]


def cli(*arguments, **variables):
    command = [*MATSMITH, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, env=os.environ | variables, timeout=300
    )


class Connection:
    def __init__(self, process):
        self.process, self.decoder, self.inbox = process, Decoder(), []

    def send(self, message):
        self.process.stdin.write(message.encode())
        self.process.stdin.flush()

    def request(self, job, recipe, image=None, *, model=DEFAULT_MODEL, variants=1, **body):
        request = Request(recipe, {Role.PHOTO: image} if image else {}, variants)
        self.send(replace(request.to_message("generate", location=model, **body), job=job))

    def receive(self):
        while not self.inbox:
            data = os.read(self.process.stdout.fileno(), 2**20)
            assert data, "the worker closed its output"
            self.inbox += self.decoder.feed(data)
        return self.inbox.pop(0)

    def until(self, *kinds):
        """The messages up to and including the first of one of these kinds."""
        messages = [self.receive()]
        while messages[-1].kind not in kinds:
            messages.append(self.receive())
        return messages

    def finish(self):
        return self.until("done", "error", "cancelled")


@contextmanager
def worker(command=(*MATSMITH, "worker"), **variables):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | variables, **pipes) as process:
        try:
            yield Connection(process)
        finally:
            process.kill()
