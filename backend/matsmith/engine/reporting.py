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
    notices: set[str]


_call: ContextVar[_Call | None] = ContextVar("call", default=None)


@contextmanager
def reporting(listener: Listener, notices: set[str] | None = None) -> Iterator[None]:
    """The blocks of one call share its `notices`, which are those already given."""
    token = _call.set(_Call(listener, Progress("Starting"), set() if notices is None else notices))
    try:
        yield
    finally:
        _call.reset(token)


def report(progress: Progress) -> None:
    if call := _call.get():
        call.latest = replace(progress, preview="")
        call.listener(progress)


def notify(notice: str) -> None:
    """Tell the listener something about the result, once in a call."""
    if (call := _call.get()) and notice not in call.notices:
        call.notices.add(notice)
        call.listener(replace(call.latest, notice=notice))


def check_cancelled() -> None:
    """Repeats the latest progress, which gives the listener its chance to raise."""
    if call := _call.get():
        call.listener(call.latest)
