"""The long-lived process that makes materials for Blender. docs/worker.md has the protocol."""

import os
import queue
import sys
import threading
import traceback
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, BinaryIO, NoReturn

from matsmith.contract import VERSION
from matsmith.contract.errors import CancelledError, InputError, MatsmithError
from matsmith.contract.messages import PROTOCOL, Decoder, Message, ProtocolError
from matsmith.contract.progress import Listener, Progress
from matsmith.contract.recipe import DEFAULT_MODEL, Recipe
from matsmith.contract.record import Record

if TYPE_CHECKING:
    from matsmith.engine.engine import Engine
    from matsmith.maps.material import Material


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
                self._serve(request)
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

    def _serve(self, request: Message) -> None:
        jobs = {"generate": self._generate, "bake": self._bake}
        if request.kind not in jobs:
            raise InputError(f"This worker does not know the request {request.kind!r}.")
        report = self._reporter(request.job)
        report(Progress("Starting"))

        from matsmith.maps.writing import encode_maps

        for material in jobs[request.kind](request, report):
            body = {"record": material.record.to_json()}
            self._send(Message("material", request.job, body, encode_maps(material)))

    def _generate(self, request: Message, report: Listener) -> Iterator["Material"]:
        recipe = Recipe(**request.body["recipe"])
        count, image = request.body.get("variants", 1), request.attachments.get("image")
        return self._engine(request).variants(recipe, count, image=image, progress=report)

    def _bake(self, request: Message, report: Listener) -> Iterator["Material"]:
        from matsmith.maps.enlarging import fit_size
        from matsmith.maps.reading import decode_maps

        body, engine = request.body, self._engine(request)
        files = {role: (f"The {role} map", data) for role, data in request.attachments.items()}
        draft = decode_maps(files, Record.from_json(body["record"]))
        if body.get("patience") and body["detail"]:
            width, height = fit_size(draft.size, body["size"])
            rate = engine.refining_rate(draft, report)
            self._send(Message("estimate", request.job, {"seconds_per_megapixel": rate}))
            if rate * width * height / 1e6 > body["patience"]:
                return
        material = engine.refine(draft, body["size"], detail=body["detail"], progress=report)
        report(Progress("Packing the maps", 1, 1))
        yield material

    def _reporter(self, job: int) -> Listener:
        last = None

        def report(progress: Progress) -> None:
            nonlocal last
            if job in self._cancelled:
                raise CancelledError
            if (shown := (progress.stage, round(progress.fraction, 3))) != last:
                last = shown
                self._send(Message("progress", job, asdict(progress)))

        return report

    def _engine(self, request: Message) -> "Engine":
        from matsmith.engine.engine import Engine

        model = request.body.get("model", DEFAULT_MODEL)
        if self._loaded is None or self._loaded[0] != model:
            self._loaded = model, Engine(model, self._device, self._precision)
        self._loaded[1].checkpoint.online = request.body.get("online", True)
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
