"""How a job says where it is."""

from collections.abc import Callable
from dataclasses import dataclass

PREVIEW_SIDE = 64


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int = 0
    total: int = 0
    """Zero when the stage has no measurable length."""
    seconds_left: float | None = None
    preview: str = ""
    """A rough picture of what is being made: rows of 8-bit RGB from the top, in base64."""
    notice: str = ""
    """What the user should know of the result, and the way on. A job sends each one once."""

    @property
    def text(self) -> str:
        if self.seconds_left is None:
            return self.stage
        return f"{self.stage}, {describe_duration(self.seconds_left)} left"

    @property
    def fraction(self) -> float:
        return self.done / self.total if self.total else 0.0


Listener = Callable[[Progress], None]
"""Called often, also when nothing has advanced. It may raise `CancelledError` to stop the job."""


def describe_duration(seconds: float) -> str:
    """Rounded as far as an estimate deserves."""
    if seconds < 57:
        return f"{max(round(seconds / 5), 1) * 5} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def ignore(_: Progress) -> None:
    """The listener of a job that nobody watches."""
