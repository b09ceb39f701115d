"""Between the files that Blender sends and the materials that the engine takes."""

from dataclasses import replace

from matsmith.contract.messages import Message
from matsmith.contract.recipe import Role, Size
from matsmith.contract.record import ALL_MAPS
from matsmith.contract.request import MapFiles, Result
from matsmith.maps import preview
from matsmith.maps.io.png import encode_png
from matsmith.maps.io.reading import Reading, decode_maps, read_set
from matsmith.maps.io.writing import encode_maps
from matsmith.maps.photos import stored_photo
from matsmith.maps.resizing import resize
from matsmith.maps.texture_set import TextureSet

THUMBNAIL_SIDE = 256
PARENT_SIDE = 1024  # No draft is larger, so a parent need not be kept any larger.


def decode(maps: MapFiles) -> TextureSet:
    """At the record's size, which has the tile's shape even where the artist's image has not."""
    files = {role: (f"The {role} map", maps.files[role]) for role in ALL_MAPS if role in maps.files}
    return resized(decode_maps(files, maps.record), (maps.record.width, maps.record.height))


def encode(material: TextureSet, pictured: TextureSet | None = None) -> MapFiles:
    return MapFiles(material.record, encode_maps(material) | thumbnail(pictured or material))


def read(message: Message) -> Message:
    """A set from elsewhere: its files by name, or by role where Blender has told them apart."""
    if message.body.get("by_role"):
        files = {role: (f"The {role} map", data) for role, data in message.attachments.items()}
        found = Reading("", decode_maps(files, None), message.body["report"])
    else:
        found = read_set(message.attachments)
    return Result(encode(found.maps)).to_message(name=found.name, report=found.report)


def thumbnail(material: TextureSet) -> dict[str, bytes]:
    return {"thumbnail": encode_png(preview.ball(material, THUMBNAIL_SIDE))}


def resized(material: TextureSet, size: Size) -> TextureSet:
    if material.size == size:
        return material
    return material.with_maps({role: resize(each, *size) for role, each in material.maps.items()})


def as_stored(role: Role, source: MapFiles | bytes) -> MapFiles | bytes:
    """An input in the form that the .blend will keep, so that its recipe replays from there."""
    if isinstance(source, bytes):
        return stored_photo(source) if role == Role.PHOTO else source
    material = decode(source)
    if not source.edited and max(material.size) <= PARENT_SIDE:
        return replace(source, files={**source.files, **thumbnail(material)})
    shrink = min(PARENT_SIDE / max(material.size), 1)
    width, height = (max(round(side * shrink), 1) for side in material.size)
    return encode(resized(material, (width, height)).as_stored())
