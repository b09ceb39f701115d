"""Tileable PBR materials from a prompt. Importing this package loads neither torch nor numpy."""

from importlib import import_module
from typing import TYPE_CHECKING

from matsmith.contract import VERSION as __version__
from matsmith.contract.adjustments import Adjustments
from matsmith.contract.errors import MatsmithError
from matsmith.contract.recipe import Recipe

if TYPE_CHECKING:
    from matsmith.engine.engine import Engine
    from matsmith.maps.material import Material

__all__ = ["Adjustments", "Engine", "Material", "MatsmithError", "Recipe", "__version__"]

_HEAVY = {"Engine": "matsmith.engine.engine", "Material": "matsmith.maps.material"}


def __getattr__(name: str) -> object:
    if name in _HEAVY:
        return getattr(import_module(_HEAVY[name]), name)
    raise AttributeError(f"module 'matsmith' has no attribute {name!r}")
