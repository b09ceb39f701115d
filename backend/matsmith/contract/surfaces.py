"""The kinds of fine detail that a bake can draw."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from matsmith.contract.models import Part

BUNDLED_FOLDER = Path(__file__).parent.parent / "bundled"


@dataclass(frozen=True)
class Surface:
    coarse: str
    """The swatch whose detail is drawn up to about 1024 pixels: a set's name, or `name@side`."""
    fine: str
    """The one for the detail beyond that."""
    words: str = ""
    """Any one of these in a prompt names it."""
    hints: str = ""
    """Each of these in a prompt speaks for it, less strongly."""
    joints: str | None = None
    """The surface of its joints."""
    covers: bool = False
    """Whether it lies in patches on another, as moss does."""
    directional: bool = False
    """Whether its grain always runs some way, as wood's does."""
    clean: bool = False
    """Whether it has only edges, and no grain."""


@cache
def bundled_surfaces() -> tuple[str, ...]:
    config = json.loads((BUNDLED_FOLDER / Part.DETAIL / "config.json").read_bytes())
    return tuple(sorted(config["surfaces"]))
