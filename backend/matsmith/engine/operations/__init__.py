"""One module for each way of making a draft. A recipe names it, and nothing else knows of it."""

import pkgutil
from dataclasses import fields
from importlib import import_module

from matsmith.contract.errors import InputError
from matsmith.contract.recipe import Recipe
from matsmith.engine.operation import Operation


def operation_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def operation_of(recipe: Recipe) -> Operation:
    """The class `Name` of the module `name`, with the recipe's parameters."""
    if (name := recipe.operation) not in (names := operation_names()):
        raise InputError(f"The operation must be one of {', '.join(names)}, not {name!r}.")
    kind: type[Operation] = getattr(import_module(f"{__name__}.{name}"), name.capitalize())
    if unknown := recipe.parameters.keys() - {field.name for field in fields(kind)}:
        raise InputError(f"The {name} operation takes no {min(unknown)}.")
    return kind(**recipe.parameters)
