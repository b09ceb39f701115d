"""How a job says where it is."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int = 0
    total: int = 0
    """Zero when the stage has no measurable length."""

    @property
    def fraction(self) -> float:
        return self.done / self.total if self.total else 0.0


Listener = Callable[[Progress], None]
"""Called often, also when nothing has advanced. It may raise `CancelledError` to stop the job."""


def ignore(_: Progress) -> None:
    """The listener of a job that nobody watches."""
