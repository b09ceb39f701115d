"""A folder of PBR sets with their captions, split into training and held-out groups."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path

from matsmith.contract.errors import InputError
from matsmith.maps.reading import find_maps
from matsmith.maps.tables import read_rows

HELD_OUT_SHARE = 0.1
HELD_OUT_LARGE_SETS = 5


@dataclass(frozen=True)
class Entry:
    folder: Path
    caption: str
    category: str
    group: str
    """Near-duplicates share a group, so that they fall on the same side of the split."""
    large: bool
    """Whether a larger original exists, against which a refiner can be judged."""


def list_sets(root: Path, index: Path | None = None) -> list[Entry]:
    """Every folder under `root` that holds maps. A set with no caption is named by its folder."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder.")
    rows = _read_index(index) if index else {}
    entries = []
    for folder in sorted(path for path in root.rglob("*") if path.is_dir() and find_maps(path)):
        row = rows.get(folder.name.casefold(), {})
        entries.append(
            Entry(
                folder,
                caption=row.get("caption") or folder.name.replace("_", " "),
                category=row.get("category", "").replace("_", " "),
                group=row.get("group") or folder.name,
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


def _read_index(index: Path) -> dict[str, dict[str, str]]:
    if (rows := read_rows(index, "id", "caption")) is None:
        raise InputError(f"{index} has no header with the columns id and caption.")
    return {row["id"].casefold(): row for _, row in rows if row.get("id")}
