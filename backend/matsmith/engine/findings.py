"""What has been measured about a set of weights, remembered between runs."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import platformdirs

Finding = TypeVar("Finding")


def remembered(key: str, measure: Callable[[], Finding]) -> Finding:
    """A cache that is missing, damaged or read-only costs only the measurement again."""
    cache = Path(os.environ.get("MATSMITH_CACHE") or platformdirs.user_cache_dir("matsmith"))
    file = cache / "findings" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"
    with contextlib.suppress(OSError, ValueError):
        return json.loads(file.read_bytes())
    finding = measure()
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(finding))
    return finding
