"""A job's inputs as stored pixels, held to the names that its recipe has for them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from PIL import Image

from matsmith.contract.errors import InputError
from matsmith.contract.recipe import Recipe, Role, image_hash
from matsmith.maps.masks import decode_mask, decode_sketch
from matsmith.maps.photos import decode_photo, photo_digest
from matsmith.maps.texture_set import TextureSet

Sources = Mapping[Role, TextureSet | bytes]
"""Maps, or one picture's file."""
DECODERS = {Role.MASK: decode_mask, Role.SKETCH: decode_sketch}


@dataclass(frozen=True)
class Inputs:
    maps: dict[Role, TextureSet]
    pictures: dict[Role, Image.Image]
    names: dict[Role, str | None]


def read_inputs(
    recipe: Recipe, sources: Sources, needs: Collection[Role], takes: Collection[Role]
) -> Inputs:
    if extra := sources.keys() - {*needs, *takes}:
        raise InputError(f"The {recipe.operation} operation takes no {min(extra)}.")
    if missing := {*needs} - sources.keys():
        raise InputError(f"This recipe needs a {min(missing)}. Pass it too.")
    inputs = Inputs({}, {}, {})
    for role, source in sources.items():
        if isinstance(source, TextureSet):
            inputs.maps[role] = source.as_stored()
            names = [inputs.maps[role].digest]
        else:
            inputs.pictures[role] = DECODERS.get(role, decode_photo)(source)
            names = [photo_digest(inputs.pictures[role]), image_hash(source)]
        wanted = recipe.inputs.get(role)
        if wanted not in (None, *names) and wanted != _small_name(role, source):
            raise InputError(f"This is not the {role} that the recipe names.")
        inputs.names[role] = names[0]
    return inputs


def _small_name(role: Role, source: TextureSet | bytes) -> str | None:
    """Older recipes name a large photo by its reduced pixels."""
    if role == Role.PHOTO and isinstance(source, bytes):
        return photo_digest(decode_photo(source, small=True))
    return None
