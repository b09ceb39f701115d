"""Who hears of the running call's progress. Nothing of it is left when the call ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from matsmith.contract.progress import Listener, Progress


@dataclass
class _Call:
    listener: Listener
    latest: Progress


_call: ContextVar[_Call | None] = ContextVar("call", default=None)


@contextmanager
def reporting(listener: Listener) -> Iterator[None]:
    token = _call.set(_Call(listener, Progress("Starting")))
    try:
        yield
    finally:
        _call.reset(token)


def report(progress: Progress) -> None:
    if call := _call.get():
        call.latest = replace(progress, preview="")
        call.listener(progress)


def check_cancelled() -> None:
    """Repeats the latest progress, which gives the listener its chance to raise."""
    if call := _call.get():
        call.listener(call.latest)
