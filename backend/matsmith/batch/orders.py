"""The rows of a file of prompts, as recipes with folders."""

import hashlib
import json
import logging
import re
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from matsmith.contract.errors import InputError
from matsmith.contract.names import safe_name
from matsmith.contract.recipe import Recipe, parse_size
from matsmith.directions import Directions
from matsmith.maps.io.tables import read_rows, read_text

MAX_ORDERS = 100_000
DIRECTIONS = tuple(each.name for each in fields(Directions))
SETTINGS = ("prompt", "name", "seed", "size", "quality", "negative")
# The columns that are read, by the names that people give them, less spaces and punctuation.
COLUMNS = {name: name for name in (*SETTINGS, *DIRECTIONS)} | {
    "negativeprompt": "negative",
    "avoid": "negative",
    "resolution": "size",
    "filename": "name",
    "photo": "image",
}
SWITCH = dict.fromkeys(("yes", "true", "1", "x"), True) | dict.fromkeys(("no", "false", "0"), False)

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
    directions: Directions = field(default_factory=Directions)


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
        try:
            written = _directions(row)
            recipes = written.recipe(_settings(row, defaults)).variants(variants)
        except InputError as error:
            orders[f"line {line}"] = Order(line, prompt, "", "", None, str(error))
            continue
        directions = written.within(file.parent)
        name = safe_name(row.get("name") or prompt or directions.name)
        for recipe in recipes:
            folder = f"{name}_{recipe.seed}"
            # Some disks do not tell capitals apart.
            other = orders.get(folder.casefold())
            if other and (other.recipe, other.directions.files) != (recipe, directions.files):
                folder += "_" + _mark(recipe, written)
            order = Order(line, prompt, name, folder, recipe, directions=directions)
            orders.setdefault(folder.casefold(), order)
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


def _mark(recipe: Recipe, directions: Directions) -> str:
    """Tells apart two rows of one name and seed."""
    given = {name: value for name, value in asdict(recipe).items() if value}
    given |= {role: file.as_posix() for role, file in directions.files.items()}
    return hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()[:6]


def _settings(row: dict[str, str], defaults: Recipe) -> dict[str, Any]:
    return {
        "prompt": row.get("prompt", ""),
        "seed": _whole("seed", row["seed"]) if row.get("seed") else defaults.seed,
        "size": parse_size(row["size"]) if row.get("size") else defaults.size,
        "quality": row.get("quality", "").casefold() or defaults.quality,
        "negative": row.get("negative", ""),
    }


def _directions(row: dict[str, str]) -> Directions:
    return Directions(**{name: _cell(name, row[name]) for name in DIRECTIONS if row.get(name)})


def _cell(column: str, text: str) -> Any:
    match column:
        case "image" | "like" | "restyle" | "redraw" | "mask":
            return Path(text)
        case "rows" | "columns":
            return _whole(f"{column[:-1]} count", text)
        case "strength" | "joint" | "amount":
            return _share(column, text)
        case "match" if text.casefold() not in SWITCH:
            raise InputError(f"match must be yes or no, not {text!r}.")
        case "match":
            return SWITCH[text.casefold()]
    return text


def _whole(name: str, text: str) -> int:
    digits = text.removesuffix(".0")
    if not (digits.isdecimal() and len(digits) < 20):
        raise InputError(f"The {name} must be a whole number in plain digits, not {digits!r}.")
    return int(digits)


def _share(name: str, text: str) -> float:
    """As a spreadsheet writes it: 0.25, 0,25 or 25%."""
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise InputError(f"The {name} must be a number, not {text!r}.") from None
