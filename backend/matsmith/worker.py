"""The long-lived process that makes materials for Blender. docs/worker.md has the protocol."""

import os
import queue
import sys
import threading
import traceback
from dataclasses import asdict
from typing import TYPE_CHECKING, BinaryIO, NoReturn

from matsmith.contract import VERSION
from matsmith.contract.errors import CancelledError, InputError, MatsmithError
from matsmith.contract.messages import PROTOCOL, Decoder, Message, ProtocolError
from matsmith.contract.progress import Progress
from matsmith.contract.recipe import DEFAULT_MODEL, Recipe

if TYPE_CHECKING:
    from matsmith.engine.engine import Engine


class Worker:
    """Runs jobs in order on the main thread, while a second thread reads."""

    def __init__(self, output: BinaryIO, device: str | None, precision: str | None) -> None:
        self._output, self._device, self._precision = output, device, precision
        self._jobs: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._cancelled: set[int] = set()
        self._loaded: tuple[str, Engine] | None = None

    def read(self, descriptor: int) -> NoReturn:
        """Drain the input whatever the job is doing. Its end is ours, even in mid-job."""
        decoder = Decoder()
        try:
            while data := os.read(descriptor, 2**20):
                for message in decoder.feed(data):
                    if message.kind == "cancel":
                        self._cancelled.add(message.job)
                    else:
                        self._jobs.put(message)
        except (ProtocolError, OSError) as error:
            print(f"matsmith: {error}", file=sys.stderr, flush=True)
            os._exit(2)
        os._exit(0)

    def run(self) -> NoReturn:
        self._send(Message("hello", body={"protocol": PROTOCOL, "version": VERSION}))
        while True:
            request = self._jobs.get()
            try:
                self._generate(request)
                end = Message("done", request.job)
            except CancelledError:
                end = Message("cancelled", request.job)
            except MatsmithError as error:
                end = Message("error", request.job, {"message": str(error)})
            except Exception as error:
                traceback.print_exc()
                self._loaded = None  # Frees the GPU after running out of memory.
                cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
                end = Message("error", request.job, {"message": f"The job failed. {cause}"})
            self._cancelled.discard(request.job)
            self._send(end)

    def _generate(self, request: Message) -> None:
        if request.kind != "generate":
            raise InputError(f"This worker does not know the request {request.kind!r}.")
        last = None

        def report(progress: Progress) -> None:
            nonlocal last
            if request.job in self._cancelled:
                raise CancelledError
            if (shown := (progress.stage, round(progress.fraction, 3))) != last:
                last = shown
                self._send(Message("progress", request.job, asdict(progress)))

        recipe = Recipe(**request.body["recipe"])
        report(Progress("Starting"))
        engine = self._engine(request.body.get("model", DEFAULT_MODEL))
        engine.checkpoint.online = request.body.get("online", True)

        from matsmith.maps.writing import encode_maps

        count, image = request.body.get("variants", 1), request.attachments.get("image")
        for material in engine.variants(recipe, count, image=image, progress=report):
            body = {"record": material.record.to_json()}
            self._send(Message("material", request.job, body, encode_maps(material)))

    def _engine(self, model: str) -> "Engine":
        from matsmith.engine.engine import Engine

        if self._loaded is None or self._loaded[0] != model:
            self._loaded = model, Engine(model, self._device, self._precision)
        return self._loaded[1]

    def _send(self, message: Message) -> None:
        self._output.write(message.encode())
        self._output.flush()


def serve(device: str | None, precision: str | None) -> NoReturn:
    # The transport moves to private descriptors, so that no library can print into it or read it.
    incoming, outgoing = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    worker = Worker(os.fdopen(outgoing, "wb"), device, precision)
    threading.Thread(target=worker.read, args=(incoming,), daemon=True).start()
    worker.run()
