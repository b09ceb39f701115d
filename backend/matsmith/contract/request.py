"""A recipe with the pixels that it names, as it crosses to the worker, and what comes back."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from matsmith.contract.messages import Message
from matsmith.contract.recipe import Recipe, Role
from matsmith.contract.record import Record


@dataclass(frozen=True)
class MapFiles:
    """A material as image files, by map. Bytes outlive undo."""

    record: Record
    files: Mapping[str, bytes]
    edited: tuple[str, ...] = ()
    """The maps that the artist has painted or replaced. They may have any size."""


Inputs = Mapping[Role, MapFiles | bytes]
"""Maps, or one picture's file."""


@dataclass(frozen=True)
class Request:
    recipe: Recipe
    inputs: Inputs = field(default_factory=dict)
    count: int = 1
    """Of variants, from the recipe's seed on."""

    def to_message(self, kind: str, **more: Any) -> Message:
        return pack(kind, self.inputs, recipe=asdict(self.recipe), variants=self.count, **more)

    @classmethod
    def from_message(cls, message: Message) -> "Request":
        inputs = {Role(role): source for role, source in unpack(message).items()}
        body = message.body
        return cls(Recipe.from_fields(body["recipe"]), inputs, body.get("variants", 1))


@dataclass(frozen=True)
class Result:
    maps: MapFiles
    inputs: Inputs = field(default_factory=dict)
    """As the engine had them, to be stored with the maps: sent again, they make the same maps."""

    def to_message(self, **more: Any) -> Message:
        return pack("result", dict([("maps", self.maps), *self.inputs.items()]), **more)

    @classmethod
    def from_message(cls, message: Message) -> "Result":
        inputs = {Role(role): each for role, each in unpack(message).items() if role != "maps"}
        return cls(maps_in(message), inputs)


def pack(kind: str, sources: Mapping[Any, MapFiles | bytes], **body: Any) -> Message:
    """A picture is an attachment under its name, and each file of a set under `name/map`."""
    sets = {}
    files: dict[str, bytes] = {}
    for name, source in sources.items():
        if isinstance(source, MapFiles):
            sets[name] = {"record": source.record.to_json(), "edited": source.edited}
            files |= {f"{name}/{part}": data for part, data in source.files.items()}
        else:
            files[name] = source
    return Message(kind, 0, body | {"sets": sets}, files)


def unpack(message: Message) -> dict[str, MapFiles | bytes]:
    pictures = {name: data for name, data in message.attachments.items() if "/" not in name}
    return pictures | {name: maps_in(message, name) for name in message.body.get("sets", {})}


def maps_in(message: Message, name: str = "maps") -> MapFiles:
    fields, start = message.body["sets"][name], f"{name}/"
    files = {
        k.removeprefix(start): v for k, v in message.attachments.items() if k.startswith(start)
    }
    return MapFiles(Record.from_json(fields["record"]), files, tuple(fields["edited"]))
