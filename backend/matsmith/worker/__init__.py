"""The long-lived process that makes materials for Blender. docs/worker.md has the protocol."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from matsmith.contract.errors import InputError
from matsmith.contract.messages import JobKind, Message
from matsmith.contract.progress import Listener

if TYPE_CHECKING:
    from matsmith.worker.jobs import Jobs

KINDS = set(JobKind) - {JobKind.INSTALL, JobKind.REMOVE}


class Worker:
    """Imports nothing heavy until a job comes, so that it greets at once."""

    def __init__(self, device: str | None, precision: str | None) -> None:
        self._device, self._precision = device, precision

    def serve(self, request: Message, report: Listener) -> Iterator[Message]:
        if request.kind not in KINDS:
            raise InputError(f"This worker does not know the request {request.kind!r}.")
        return getattr(self._jobs, request.kind)(request, report)

    def recover(self) -> None:
        self.__dict__.pop("_jobs", None)  # Frees the GPU after running out of memory.

    @cached_property
    def _jobs(self) -> Jobs:
        from matsmith.worker.jobs import Jobs

        return Jobs(self._device, self._precision)
