"""The maps that a material shows, painted or swapped. All that uses its pixels starts here."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np

from matsmith.contract import limits
from matsmith.contract.errors import InputError
from matsmith.contract.record import ALL_MAPS, MAPS, Record, Statistics
from matsmith.contract.request import MapFiles

from . import images, pixels, sets, wiring
from .tree import Layer

SAMPLED_SIDE = 512

# Dragging a slider asks for the same figures many times a second.
_figures: dict[tuple[int, str], tuple[object, tuple[float, ...]]] = {}
_reloads: Counter[int] = Counter()


@dataclass(frozen=True)
class Shown:
    images: sets.Images
    """By map. One whose texture node is missing or empty is left out."""
    stored: Any
    """The variant's set, which they are unless the artist has changed them."""

    @property
    def edited(self) -> sets.Images:
        return {
            role: image
            for role, image in self.images.items()
            if image != getattr(self.stored, role) or images.is_edited(image)
        }

    def record(self) -> Record:
        """The stored record, with the size and the figures of the pixels that are there now."""
        record = sets.record_of(self.stored)
        if not (edited := {role: image for role, image in self.edited.items() if image.size[0]}):
            return record

        def figures(role: str, otherwise: tuple[float, ...]) -> Any:
            return _measure(edited[role], role) if role in edited else otherwise

        # An image of another shape is stretched over the tile.
        size = np.array([record.width, record.height])
        scale = max(1, *(max(image.size / size) for image in edited.values()))
        width, height = (size * min(scale, limits.MAX_SIDE / size.max())).round().astype(int)
        statistics = Statistics(
            figures("basecolor", record.statistics.colour),
            figures("roughness", record.statistics.roughness),
        )
        return replace(
            record,
            width=int(width),
            height=int(height),
            midlevel=figures("height", (record.midlevel,))[0],
            statistics=statistics,
        )

    def read(self) -> MapFiles:
        """As PNG files. No image is changed: undo would take back a Pack, and the paint with it."""
        if missing := [role for role in MAPS if role not in self.images]:
            raise InputError(
                f"The material has no image for its {wiring.LABELS[missing[0]]} map. "
                "Choose one in the texture node, or click a variant."
            )
        edited = self.edited
        files = {
            role: pixels.encode_png(pixels.as_map(image, role), 16 if role == "height" else 8)
            if role in edited
            else images.file_of(image)
            for role, image in self.images.items()
        }
        return MapFiles(self.record(), files, tuple(edited))


def maps_of(layer: Layer) -> Shown:
    nodes = {role: wiring.texture(layer, role) for role in wiring.roles(layer)}
    found = {role: node.image for role, node in nodes.items() if node and node.image}
    stored = sets.chosen(sets.active(layer))
    for role in wiring.evened(layer):
        own = wiring.texture(layer, role)
        found |= {role: own.image} if own and own.image else sets.images_of(stored, (role,))
    return Shown({role: found[role] for role in ALL_MAPS if role in found}, stored)


def source_of(layer: Layer) -> Shown:
    """The same maps at their smallest: a bake that holds nothing new stands for its draft."""
    shown, variant = maps_of(layer), sets.active(layer)
    draft = sets.images_of(variant.draft)
    is_bake = shown.stored == variant.bake and shown.images == sets.images_of(variant.bake)
    untouched = is_bake and not shown.edited
    if untouched and variant.bake.source == images.signature(draft):
        return Shown(draft, variant.draft)
    return shown


def forget(image: bpy.types.Image) -> None:
    """Reloading changes an image's pixels, and not its file."""
    for role in MAPS:
        _figures.pop((image.session_uid, role), None)
    _reloads[image.session_uid] += 1


def reloads(image: bpy.types.Image) -> int:
    return _reloads[image.session_uid]


def _measure(image: bpy.types.Image, role: str) -> tuple[float, ...]:
    key, stamp = (image.session_uid, role), images.stamp(image)
    state = stamp, image.colorspace_settings.name, image.alpha_mode
    if stamp and _figures.get(key, (None,))[0] == state:
        return _figures[key][1]
    step = max(image.size) // SAMPLED_SIDE | 1  # Odd, so that it falls in with no grid.
    values = pixels.as_map(image, role, step).astype(np.float64)
    if role == "basecolor":
        found = pixels.to_linear(values).mean(axis=(0, 1))
    else:
        found = np.percentile(values, (1, 99)) if role == "roughness" else values.mean()[None]
    _figures[key] = state, tuple(found.tolist())
    return _figures[key][1]
