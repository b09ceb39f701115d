"""Text and CSV files, as editors and spreadsheets save them."""

import csv
import io
import json
from pathlib import Path
from typing import Any

from matsmith.contract.errors import InputError

MAX_BYTES = 50 * 10**6
DELIMITERS = ",;\t|"
HEADER_LINES = 20  # Titles and notes above the header are passed over.


def read_text(file: Path) -> str:
    """UTF-8, or UTF-16 as Excel's Unicode Text has it, with any line ends."""
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"{file} is over {MAX_BYTES // 10**6} MB.")
    data = file.read_bytes()
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeError as error:
        raise InputError(f"{file} is not UTF-8 text. Save it as CSV UTF-8.") from error


def read_rows(file: Path, *needed: str) -> list[tuple[int, dict[str, str]]] | None:
    """Each row that is not empty, with its line number. `None` if no line names the columns."""
    lines = read_text(file).split("\n")
    for number, line in enumerate(lines[:HEADER_LINES]):
        # A spreadsheet's own separator is the one that gives the most columns.
        splits: dict[str, list[str]] = {
            d: next(_reader([line[:10_000]], d), []) for d in DELIMITERS
        }
        for delimiter in sorted(DELIMITERS, key=lambda d: -len(splits[d])):
            header = [cell.strip().casefold() for cell in splits[delimiter]]
            if set(needed) <= set(header):
                try:
                    return _rows(lines, number + 1, header, delimiter)
                except csv.Error as error:
                    raise InputError(f"{file} is not a well-formed table: {error}.") from error
    return None


def _rows(
    lines: list[str], first: int, header: list[str], delimiter: str
) -> list[tuple[int, dict[str, str]]]:
    rows, reader = [], _reader([f"{line}\n" for line in lines[first:]], delimiter, strict=True)
    for found in reader:
        cells, line = [" ".join(cell.split()) for cell in found], first + reader.line_num
        if len(header) == 1:  # One column needs no quotes around its commas.
            cells = [f"{delimiter} ".join(filter(None, cells))]
        if any(cells[len(header) :]):
            raise csv.Error(f"line {line} has more cells than the header. Put its text in quotes")
        if any(cells) and [cell.casefold() for cell in cells] != header:
            rows.append((line, dict(zip(header, cells, strict=False))))
    return rows


def _reader(lines: list[str], delimiter: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
