"""Reference material that is not part of the project, in a folder beside it."""

import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"


def unavailable(reason):
    """A user's clone skips what it cannot run. CI must run everything."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared(path):
    if not (SHARED / path).exists():
        unavailable(f"needs ../shared/{path}")
    return SHARED / path
