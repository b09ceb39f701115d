"""Names for files and datablocks, from an artist's text."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable

MAX_BYTES = 48  # Leaves room for `_basecolor.001` in Blender 4's 63 bytes.
WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


def safe_name(text: str) -> str:
    """Letters, digits and hyphens in any script, joined by underscores. Never a path."""
    name = _cut(_joined(text), MAX_BYTES)
    return f"{name}_material" if WINDOWS_DEVICES.fullmatch(name) else name or "material"


def distinct_name(text: str, others: Iterable[str] = ()) -> str:
    """A safe name that is this text's alone, also on a disk that ignores case.

    It ends in a hash of the text if it had to be cut, or if one of the others would share it.
    """
    name = safe_name(text)
    shared = any(
        other != text and safe_name(other).casefold() == name.casefold() for other in others
    )
    if not shared and len(_joined(text).encode()) <= MAX_BYTES:
        return name
    ending = f"_{hashlib.sha256(text.encode()).hexdigest()[:6]}"
    return _cut(name, MAX_BYTES - len(ending)) + ending


def _joined(text: str) -> str:
    kept = (
        c if c == "-" or unicodedata.category(c)[0] in "LNM" else " "
        for c in unicodedata.normalize("NFC", text)
    )
    return "_".join("".join(kept).split()).lstrip("_-")


def _cut(name: str, length: int) -> str:
    return name.encode()[:length].decode(errors="ignore").rstrip("_-")
