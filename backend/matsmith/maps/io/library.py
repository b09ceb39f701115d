"""A folder of PBR sets with their captions, split into training and held-out groups."""

import hashlib
import logging
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from matsmith.contract.errors import InputError
from matsmith.contract.set_files import gather_set
from matsmith.contract.set_names import choose
from matsmith.maps.io.reading import read_set
from matsmith.maps.io.tables import read_rows

HELD_OUT_SHARE = 0.1
HELD_OUT_LARGE_SETS = 5
# What libraries call the folders inside a set, or those that hold every set at one size.
GENERIC = re.compile(
    r"(textures?|maps?|images?|tex|png|jpe?g|tiff?|\d+k|256|512|1024|2048|4096|8192|[ _-])+"
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    name: str
    folder: Path
    caption: str
    category: str
    group: str
    """Near-duplicates share a group, so that they fall on the same side of the split."""
    large: bool
    """Whether a larger original exists, against which a refiner can be judged."""


def list_sets(root: Path, index: Path | None = None) -> list[Entry]:
    """Every set under `root`, at its largest. A set with no caption is named by its folder."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder.")
    found: dict[tuple[str, ...], list[tuple[int, Path]]] = {}
    for folder in sorted(path for path in root.rglob("*") if path.is_dir()):
        if choice := choose(str(folder), [file.name for file in folder.iterdir()]):
            parts = folder.relative_to(root).parts
            named = tuple(part for part in parts if not GENERIC.fullmatch(part.casefold()))
            size = (folder / choice.files["basecolor"]).stat().st_size
            found.setdefault(named or parts, []).append((size, folder))
    rows = _read_index(index, [parts[-1] for parts in found]) if index else {}
    entries = []
    for (*_, name), sizes in found.items():
        row = rows.get(name.casefold(), {})
        entries.append(
            Entry(
                name,
                max(sizes)[1],
                caption=row.get("caption") or name.replace("_", " "),
                category=row.get("category", "").replace("_", " "),
                group=row.get("group") or name,
                large=row.get("hires") == "1",
            )
        )
    if len({entry.group for entry in entries}) < 2:
        raise InputError(f"{root} must hold at least two unrelated folders of PBR maps.")
    return entries


def split(entries: list[Entry], share: float = HELD_OUT_SHARE) -> tuple[list[Entry], list[Entry]]:
    """Training and held-out sets: a share of the groups, in an order that only their names fix.

    The held-out groups include those of five large sets, where the library has them.
    """
    groups = sorted({e.group for e in entries}, key=lambda g: hashlib.sha256(g.encode()).digest())
    # A group of one gives up the least training data for its large set.
    alone = [g for g in groups if [e.large for e in entries if e.group == g] == [True]]
    first = alone[:HELD_OUT_LARGE_SETS]
    ordered = first + [group for group in groups if group not in first]
    held_out = set(ordered[: math.ceil(len(groups) * share)])
    return (
        [entry for entry in entries if entry.group not in held_out],
        [entry for entry in entries if entry.group in held_out],
    )


def describe(entries: list[Entry], report: Callable[[str], object]) -> None:
    """A line for each set from elsewhere: which file is which map, and what is left out."""
    for entry in entries:
        try:
            reading = read_set(gather_set(entry.folder))
        except InputError as error:
            raise InputError(f"In {entry.folder}: {error}") from error
        if reading.maps.recipe is None:
            report(f"{entry.name}. {'; '.join(reading.report)}")


def _read_index(index: Path, names: list[str]) -> dict[str, dict[str, str]]:
    if (rows := read_rows(index, "id", "caption")) is None:
        raise InputError(f"{index} has no header with the columns id and caption.")
    by_id = {row["id"].casefold(): row for _, row in rows if row.get("id")}
    unlisted = [name for name in names if name.casefold() not in by_id]
    if names and unlisted == names:
        raise InputError(f"No id in {index} is the name of a set, such as {names[0]!r}.")
    if unlisted:
        log.warning("%s has no row for %d sets, such as %r.", index, len(unlisted), unlisted[0])
    return by_id
