"""Marks a material as an asset."""

import re

import bpy

from . import images, mapping, pixels, sets, upgrading

FILLERS = {"a", "an", "and", "for", "in", "of", "on", "the", "with"}


def mark(material: bpy.types.Material, picture: bytes) -> None:
    recipe = sets.record_of(sets.active(material.matsmith).draft).recipe
    prompt = recipe.prompt if recipe else ""
    material.asset_mark()
    upgrading.upgrade(material)
    mapping.follow(material)
    material.asset_data.description = prompt
    words = [word for word in re.findall(r"[^\W_]+", prompt.lower()) if word not in FILLERS]
    for tag in ("Matsmith", *words):
        material.asset_data.tags.new(tag, skip_if_exists=True)
    (image,) = images.pack("asset", {"preview": picture}).values()
    preview = material.preview_ensure()
    preview.image_size = image.size
    preview.image_pixels_float.foreach_set(pixels.premultiplied(image))
    bpy.data.images.remove(image)
