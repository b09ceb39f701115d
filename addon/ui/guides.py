"""What each operation takes from the panel, and what Recall gives back to it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any

import bpy

from matsmith.contract import limits
from matsmith.contract.corners import format_corners, parse_corners
from matsmith.contract.errors import InputError
from matsmith.contract.limits import check_number
from matsmith.contract.patterns import PATTERNS, Layout
from matsmith.contract.recipe import Parameter, Recipe, Role

from ..material import masks, photos
from ..material.sources import Source
from .settings.guides import SKETCH

COUNTS = ("rows", "columns", "joint")
PATTERN_SETTINGS = ("pattern", *COUNTS, "sketch", "use_pattern")
MIX_SETTINGS = ("mix_prompt", "mix_amount", "mix_mask", "use_mix")
CORNER_SETTINGS = ("corners", "cornered_photo")


@dataclass(frozen=True)
class Guide:
    """All that directs a draft, beside the prompt, the model and the seed."""

    operation: str = Recipe.operation
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    pictures: Mapping[Role, bytes] = field(default_factory=dict)
    parent: Source | None = None
    prompt: str | None = None
    """The operation's own, which is not put in the panel."""
    unit_share: float = 0
    """A unit's length, in tiles."""
    settings: tuple[str, ...] = ()
    """Those that it came from, which a new material takes over from the scene."""
    needs_model: bool = True


def for_generate(settings: Any, given: dict[str, Any]) -> Guide:
    """A value that is given goes before the panel's, and an empty one turns the panel's off."""
    follows_panel = settings.use_pattern and not given.get("mix")
    pattern = given.get("pattern", settings.pattern if follows_panel else "")
    is_mixed = given.get("mix", settings.use_mix and not pattern)
    source = given.get("image", settings.photo)
    is_matched = matches_photo(settings, given)
    for name, wanted, owner in (
        *((name, pattern, "pattern") for name in (*COUNTS, "unit_length")),
        *((name, is_mixed, "mix") for name in ("amount", "mask")),
        ("corners", is_matched, "matched photo"),
    ):
        if name in given and not wanted:
            raise InputError(f"{name} needs a {owner}.")
    uses = {"a pattern": pattern, "a mix": is_mixed, "a matched photo": is_matched}
    if len(both := [name for name, used in uses.items() if used]) > 1:
        raise InputError(f"Generate cannot follow both {both[0]} and {both[1]}. Turn one off.")
    photo = {Role.PHOTO: photos.read(source)} if source else {}
    if pattern:
        return _pattern(settings, given, pattern, photo)
    if is_mixed:
        return _mix(settings, given, photo)
    if is_matched:
        return _match(settings, given, photo)
    return Guide(pictures=photo)


def matches_photo(settings: Any, given: Mapping[str, Any] = {}) -> bool:
    mode = given.get("photo_mode", settings.photo_mode)
    return bool(given.get("image", settings.photo) and mode == "match")


def strength(panel: float, given: dict[str, Any]) -> dict[str, Parameter]:
    return {"strength": round(given.get("strength", panel), 4)}


def layout_of(settings: Any, given: Mapping[str, Any] = {}) -> Layout:
    """Counts that a script leaves out are the panel's, unless it names a pattern of its own."""
    panel = {} if "pattern" in given else {name: getattr(settings, name) for name in COUNTS}
    values = panel | {name: given[name] for name in COUNTS if name in given}
    if "joint" in values:
        values["joint"] = round(values["joint"], 4)
    if len(values) == len(COUNTS):
        return Layout(given.get("pattern", settings.pattern), **values)
    return Layout.of(given["pattern"], **values)


@lru_cache(maxsize=16)
def unit_share(layout: Layout) -> float:
    return layout.unit_length()


def _pattern(settings: Any, given: dict[str, Any], name: str, photo: dict[Role, bytes]) -> Guide:
    names = () if "pattern" in given else PATTERN_SETTINGS
    if name in PATTERNS:
        if "unit_length" in given:
            check_number("unit length", given["unit_length"], 0.0, limits.MAX_LENGTH)
        layout = layout_of(settings, given)
        return Guide(
            "pattern", asdict(layout), photo, unit_share=unit_share(layout), settings=names
        )
    if unused := [each for each in (*COUNTS, "unit_length") if each in given]:
        raise InputError(f"A sketch takes no {unused[0]}.")
    if not (source := settings.sketch if name == SKETCH else name):
        raise InputError("Choose an image as the sketch, under Pattern.")
    if isinstance(source, str) and source.isalpha() and source not in bpy.data.images:
        Layout.of(source)  # No file has such a name, so this lists the patterns.
    return Guide("pattern", {}, photo | {Role.SKETCH: masks.read(source)}, settings=names)


def _match(settings: Any, given: dict[str, Any], photo: dict[Role, bytes]) -> Guide:
    own = strength(settings.photo_strength, given)
    if corners := given.get("corners", "" if "image" in given else photos.own_corners(settings)):
        own["corners"] = format_corners(parse_corners(corners))
    return Guide("match", own, photo, settings=CORNER_SETTINGS, needs_model=False)


def _mix(settings: Any, given: dict[str, Any], photo: dict[Role, bytes]) -> Guide:
    if not (other := given.get("mix", settings.mix_prompt)).strip():
        raise InputError("Give the second prompt, under Mix.")
    if given.get("mask") and "amount" in given:
        raise InputError("A mix takes an amount or a mask, and not both.")
    names = () if "mix" in given else MIX_SETTINGS
    if source := given.get("mask", "amount" not in given and settings.mix_mask):
        pictures = photo | {Role.MASK: masks.read(source)}
        return Guide("mix", {"other": other}, pictures, settings=names)
    amount = round(given.get("amount", settings.mix_amount), 4)
    return Guide("mix", {"other": other, "amount": amount}, photo, settings=names)


def recalled(recipe: Recipe, variant: Any) -> dict[str, Any]:
    """The settings that give this recipe's guide again, in the order to set them in."""
    own, picture = dict(recipe.parameters), None
    if variant.guide:  # A copy, so that paint on it does not reach the variant's.
        name = "Sketch" if Role.SKETCH in recipe.inputs else "Mask"
        picture = masks.pack(name, masks.read(variant.guide))
    if recipe.operation == "redraw":
        is_own = recipe.prompt == recipe.subject
        return {"redraw_prompt": "" if is_own else recipe.prompt, "redraw_mask": picture}
    values = {"prompt": recipe.prompt, "photo": variant.photo, "photo_mode": "inspired"}
    values |= {"use_pattern": False, "use_mix": False}
    match recipe.operation:
        case "pattern":
            own = {"pattern": SKETCH, "sketch": picture} if picture else own
            del values["use_pattern"]  # Choosing the pattern turns it on, and resets the counts.
            return values | {"pattern": own.pop("pattern")} | own
        case "mix":
            del values["use_mix"]
            amount = {"mix_amount": own["amount"]} if own.get("amount") is not None else {}
            return values | {"mix_prompt": own["other"], "mix_mask": picture} | amount
        case "match":
            if variant.photo:
                values |= photos.corner_settings(variant.photo, str(own.get("corners") or ""))
            return values | {"photo_mode": "match", "photo_strength": own.get("strength", 0)}
    return values | {name: own[name] for name in ("strength",) if name in own}
