"""What has been measured about a set of weights or a device, remembered between runs."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs


def remembered[Value](key: str, measure: Callable[[], Value]) -> Value:
    """A cache that is missing, damaged or read-only costs only the measurement again."""
    if (value := recall(key)) is None:
        value = measure()
        note(key, value)
    return value


def recall(key: str) -> Any:
    with contextlib.suppress(OSError, ValueError):
        return json.loads(_file(key).read_bytes())
    return None


def note(key: str, value: object) -> None:
    with contextlib.suppress(OSError):
        _file(key).parent.mkdir(parents=True, exist_ok=True)
        _file(key).write_text(json.dumps(value))


def _file(key: str) -> Path:
    cache = Path(os.environ.get("MATSMITH_CACHE") or platformdirs.user_cache_dir("matsmith"))
    return cache / "findings" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"
