"""The rows of a file of prompts, as recipes with folders."""

import hashlib
import json
import logging
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from matsmith.contract.errors import InputError
from matsmith.contract.names import safe_name
from matsmith.contract.recipe import Recipe, parse_size
from matsmith.maps.io.tables import read_rows, read_text

MAX_ORDERS = 100_000
# The columns that are read, by the names that people give them, less spaces and punctuation.
COLUMNS = {name: name for name in ("prompt", "name", "seed", "size", "quality", "negative")} | {
    "negativeprompt": "negative",
    "avoid": "negative",
    "resolution": "size",
    "filename": "name",
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Order:
    line: int
    prompt: str
    name: str
    folder: str
    recipe: Recipe | None
    error: str = ""
    """Why the row has no recipe."""


def read_orders(file: Path, defaults: Recipe, variants: int) -> list[Order]:
    """A table with a `prompt` column, or else one prompt on each line."""
    rows = read_rows(file, "prompt")
    if rows is None:
        if file.suffix.lower() in (".csv", ".tsv"):
            raise InputError(f"{file} has no header with a column named prompt.")
        lines = enumerate(read_text(file).split("\n"), start=1)
        rows = [(n, {"prompt": " ".join(line.split())}) for n, line in lines if line.strip()]
    if not 0 < len(rows) * variants <= MAX_ORDERS:
        raise InputError(f"{file} must give from 1 to {MAX_ORDERS:,} materials.")
    columns = _columns(file, {heading for _, row in rows for heading in row if row[heading]})
    orders: dict[str, Order] = {}
    for line, cells in rows:
        row = {column: cells.get(heading, "") for column, heading in columns.items()}
        prompt = row.get("prompt", "")
        name = safe_name(row.get("name") or prompt)
        try:
            recipes = _recipe(row, defaults).variants(variants)
        except InputError as error:
            orders[f"line {line}"] = Order(line, prompt, name, "", None, str(error))
            continue
        for recipe in recipes:
            folder = f"{name}_{recipe.seed}"
            # Some disks do not tell capitals apart.
            if (other := orders.get(folder.casefold())) and other.recipe != recipe:
                folder += "_" + _mark(recipe)
            orders.setdefault(folder.casefold(), Order(line, prompt, name, folder, recipe))
    return list(orders.values())


def _columns(file: Path, headings: set[str]) -> dict[str, str]:
    """The heading of each column that is read. The others are named."""
    columns: dict[str, str] = {}
    unread = []
    for heading in sorted(headings):
        if (column := COLUMNS.get(re.sub(r"[\W_]", "", heading))) is None:
            unread.append(repr(heading))
        elif columns.setdefault(column, heading) != heading:
            raise InputError(f"{file} has both {columns[column]!r} and {heading!r}. Keep one.")
    if unread:
        known = ", ".join(dict.fromkeys(COLUMNS.values()))
        log.warning("Columns that are not read: %s. A row can give %s.", ", ".join(unread), known)
    return columns


def _mark(recipe: Recipe) -> str:
    """Tells apart two rows of one name and seed."""
    fields = {name: value for name, value in asdict(recipe).items() if value}
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:6]


def _recipe(row: dict[str, str], defaults: Recipe) -> Recipe:
    fields: dict[str, Any] = {"prompt": row.get("prompt", "")}
    if seed := row.get("seed", "").removesuffix(".0"):
        if not (seed.isdecimal() and len(seed) < 20):
            raise InputError(f"The seed must be a whole number in plain digits, not {seed!r}.")
        fields["seed"] = int(seed)
    if size := row.get("size"):
        fields["size"] = parse_size(size)
    if quality := row.get("quality"):
        fields["quality"] = quality.casefold()
    if negative := row.get("negative"):
        fields["negative"] = negative
    return replace(defaults, **fields)
