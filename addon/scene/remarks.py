"""What the artist should know about an export, with each thing said once."""

from collections import defaultdict

MAX_NAMES = 4


class Remarks:
    def __init__(self) -> None:
        self._names: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, heading: str, name: str) -> None:
        self._names[heading][name] = None

    def lines(self) -> list[str]:
        return [f"{heading}: {_listed([*names])}." for heading, names in self._names.items()]


def _listed(names: list[str]) -> str:
    more = len(names) - MAX_NAMES
    return ", ".join(names[:MAX_NAMES]) + (f" and {more} more" if more > 0 else "")
