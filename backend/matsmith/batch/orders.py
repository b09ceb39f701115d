"""The rows of a file of prompts, as recipes with folders."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from matsmith.contract.errors import InputError
from matsmith.contract.names import safe_name
from matsmith.contract.recipe import Recipe, parse_size
from matsmith.maps.tables import read_rows, read_text

MAX_ORDERS = 100_000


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
    orders: dict[str, Order] = {}
    for line, row in rows:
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
                folder += "_" + hashlib.sha256(repr(recipe).encode()).hexdigest()[:6]
            orders.setdefault(folder.casefold(), Order(line, prompt, name, folder, recipe))
    return list(orders.values())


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
