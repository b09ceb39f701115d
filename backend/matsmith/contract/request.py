"""A recipe with the pixels that it names, as it crosses to the worker."""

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


@dataclass(frozen=True)
class Request:
    recipe: Recipe
    inputs: Mapping[Role, MapFiles | bytes] = field(default_factory=dict)
    """Maps, or one picture's file."""
    count: int = 1
    """Of variants, from the recipe's seed on."""

    def to_message(self, kind: str, **more: Any) -> Message:
        records, files = {}, {}
        for role, source in self.inputs.items():
            if isinstance(source, MapFiles):
                records[role] = source.record.to_json()
                files |= {f"{role}/{name}": data for name, data in source.files.items()}
            else:
                files[role] = source
        body = {"recipe": asdict(self.recipe), "records": records, "variants": self.count}
        return Message(kind, 0, body | more, files)

    @classmethod
    def from_message(cls, message: Message) -> "Request":
        body = message.body
        inputs: dict[Role, MapFiles | bytes] = {
            role: message.attachments[role] for role in Role if role in message.attachments
        }
        for role, record in body.get("records", {}).items():
            files = {
                name.removeprefix(f"{role}/"): data
                for name, data in message.attachments.items()
                if name.startswith(f"{role}/")
            }
            inputs[Role(role)] = MapFiles(Record.from_json(record), files)
        return cls(Recipe.from_fields(body["recipe"]), inputs, body.get("variants", 1))
