"""Brings a stored record up to today's format. No other code knows an older one."""

from typing import Any

from matsmith.contract.errors import InputError
from matsmith.contract.models import STARTER_MODEL, Origin

FORMAT = 2
FORMAT_1_STARTER = "c80bd4953c358fac"
COMMIT_LENGTH = 40

Fields = dict[str, Any]


def migrate(fields: Fields) -> Fields:
    """The fields of a record of any format, less `format` itself."""
    version = fields.pop("format")
    if version > FORMAT:
        raise InputError("This recipe is from a newer Matsmith. Update to read it.")
    for step in [_from_format_1][version - 1 :]:
        fields = step(fields)
    return fields


def _from_format_1(fields: Fields) -> Fields:
    if recipe := fields["recipe"]:
        # Its hashes were of files and of unrounded maps, which saved pixels cannot be held to.
        roles = {"image": "photo", "parent": "parent", "source": "draft"}
        recipe["inputs"] = {role: None for key, role in roles.items() if recipe.pop(key, None)}
        strength = recipe.pop("strength", None)
        recipe["parameters"] = {} if strength is None else {"strength": strength}
        recipe["refiner"] = "diffusion" if recipe.get("detail") else None
    if model := fields["model"]:
        # It named a folder by its last part, which may be any of the other names.
        if (model["name"], model["revision"]) == (STARTER_MODEL, FORMAT_1_STARTER):
            model["origin"] = Origin.BUNDLED
        else:
            on_hub = len(model["revision"]) == COMMIT_LENGTH
            model["origin"] = Origin.HUB if on_hub else Origin.FOLDER
    return fields
