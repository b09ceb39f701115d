"""The serving end of the transport, for the worker and for the add-on's installer."""

import os
import queue
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import BinaryIO, NoReturn, Protocol

from matsmith.contract import VERSION
from matsmith.contract.errors import CancelledError, is_out_of_memory, one_line
from matsmith.contract.messages import PROTOCOL, Decoder, Message, ProtocolError
from matsmith.contract.progress import Listener, Progress


class Service(Protocol):
    def serve(self, request: Message, report: Listener) -> Iterator[Message]:
        """Do a job, and yield its replies."""

    def recover(self) -> None:
        """After running out of memory, or a failure that was not foreseen."""


class Server:
    """Runs jobs in order on the main thread, while a second thread reads."""

    def __init__(self, output: BinaryIO, service: Service) -> None:
        self._output, self._service = output, service
        self._jobs: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._cancelled: set[int] = set()

    def read(self, descriptor: int, before_exit: Callable[[], None]) -> NoReturn:
        """Drain the input whatever the job is doing. Its end is ours, even in mid-job."""
        decoder, status = Decoder(), 0
        try:
            while data := os.read(descriptor, 2**20):
                for message in decoder.feed(data):
                    if message.kind == "cancel":
                        self._cancelled.add(message.job)
                    else:
                        self._jobs.put(message)
        except (ProtocolError, OSError) as error:
            print(f"matsmith: {error}", file=sys.stderr, flush=True)
            status = 2
        finally:
            before_exit()
        os._exit(status)

    def run(self) -> NoReturn:
        self._send(Message("hello", body={"protocol": PROTOCOL, "version": VERSION}))
        while True:
            self._send(self._serve(self._jobs.get()))

    def _serve(self, request: Message) -> Message:
        """Returns the message that ends the job."""
        try:
            report = self._reporter(request.job)
            report(Progress("Starting"))
            for reply in self._service.serve(request, report):
                self._send(replace(reply, job=request.job))
            return Message("done", request.job)
        except CancelledError:
            return Message("cancelled", request.job)
        except Exception as error:
            text = one_line(error)
            if text is None or is_out_of_memory(error):
                traceback.print_exc()
                self._service.recover()
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            return Message("error", request.job, {"message": text or f"The job failed. {cause}"})
        finally:
            self._cancelled.discard(request.job)

    def _reporter(self, job: int) -> Listener:
        last = None

        def report(progress: Progress) -> None:
            nonlocal last
            if job in self._cancelled:
                raise CancelledError
            shown = progress.stage, round(progress.fraction, 3)
            if shown != last or progress.preview or progress.notice:
                last = shown
                self._send(Message("progress", job, asdict(progress)))

        return report

    def _send(self, message: Message) -> None:
        self._output.writelines(message.parts())
        self._output.flush()


def serve(service: Service, before_exit: Callable[[], None] = lambda: None) -> NoReturn:
    # The transport moves to private descriptors, so that no library can print into it or read it.
    incoming, outgoing = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    server = Server(os.fdopen(outgoing, "wb"), service)
    threading.Thread(target=server.read, args=(incoming, before_exit), daemon=True).start()
    server.run()
