"""Names for files and datablocks, from an artist's text."""

import re
import unicodedata

MAX_BYTES = 48  # Leaves room for `_basecolor.001` in Blender 4's 63 bytes.
WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


def safe_name(text: str) -> str:
    """Letters, digits and hyphens in any script, joined by underscores. Never a path."""
    kept = (
        c if c == "-" or unicodedata.category(c)[0] in "LNM" else " "
        for c in unicodedata.normalize("NFC", text)
    )
    joined = "_".join("".join(kept).split()).lstrip("_-")
    name = joined.encode()[:MAX_BYTES].decode(errors="ignore").rstrip("_-")
    return f"{name}_material" if WINDOWS_DEVICES.fullmatch(name) else name or "material"
