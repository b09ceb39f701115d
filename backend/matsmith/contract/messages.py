"""The frames between Blender and the worker: JSON with binary attachments.

A frame is the magic bytes, the JSON's length as a big-endian uint32, the JSON, and the attachments
in the order that the JSON lists them. docs/worker.md describes the messages.
"""

import io
import json
import struct
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from matsmith.contract.errors import MatsmithError

PROTOCOL = 3
MAGIC = b"MSMH"
PREFIX = struct.Struct(">4sI")
MAX_JSON_BYTES = 2**20
MAX_ATTACHED_BYTES = 2**31


class JobKind(StrEnum):
    """The messages that start a job. The last two are for the add-on's installer."""

    GENERATE = "generate"
    BAKE = "bake"
    CROP = "crop"
    EXPORT = "export"
    PREVIEW = "preview"
    READ = "read"
    PHOTO = "photo"
    FETCH = "fetch"
    WARM = "warm"
    DOCTOR = "doctor"
    INSTALL = "install"
    REMOVE = "remove"


class ProtocolError(MatsmithError):
    """The other side sent something that is not a frame."""


@dataclass(frozen=True)
class Message:
    kind: str
    job: int = 0
    body: dict[str, Any] = field(default_factory=dict)
    attachments: dict[str, bytes] = field(default_factory=dict)

    def parts(self) -> list[bytes]:
        """The frame, with the attachments not copied."""
        sizes = {name: len(data) for name, data in self.attachments.items()}
        head = json.dumps({"kind": self.kind, "job": self.job, "body": self.body, "sizes": sizes})
        return [PREFIX.pack(MAGIC, len(head)) + head.encode(), *self.attachments.values()]

    def encode(self) -> bytes:
        return b"".join(self.parts())


class Decoder:
    """Turns bytes, cut anywhere, back into messages. No call copies more than it is given."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._pending: tuple[Message, dict[str, int]] | None = None
        self._attachment = io.BytesIO()

    @property
    def mid_frame(self) -> bool:
        return bool(self._buffer) or self._pending is not None

    def feed(self, data: bytes) -> list[Message]:
        self._buffer += data
        messages: list[Message] = []
        while pending := self._pending or self._take_head():
            message, sizes = self._pending = pending
            for name in [name for name in sizes if name not in message.attachments]:
                self._attachment.write(self._take(sizes[name] - self._attachment.tell()))
                if self._attachment.tell() < sizes[name]:
                    return messages
                message.attachments[name] = self._attachment.getvalue()
                self._attachment = io.BytesIO()
            messages.append(message)
            self._pending = None
        return messages

    def _take(self, size: int) -> bytes:
        with memoryview(self._buffer) as view:
            data = view[:size].tobytes()
        del self._buffer[:size]
        return data

    def _take_head(self) -> tuple[Message, dict[str, int]] | None:
        if not MAGIC.startswith(self._buffer[: len(MAGIC)]):
            raise ProtocolError(f"Expected a Matsmith message, got {bytes(self._buffer[:60])!r}.")
        if len(self._buffer) < PREFIX.size:
            return None
        _, length = PREFIX.unpack_from(self._buffer)
        if length > MAX_JSON_BYTES:
            raise ProtocolError(f"A message of {length} bytes is over the limit.")
        if len(self._buffer) < PREFIX.size + length:
            return None
        try:
            head = json.loads(self._take(PREFIX.size + length)[PREFIX.size :])
            message = Message(str(head["kind"]), int(head["job"]), dict(head["body"]))
            sizes = {name: int(size) for name, size in head["sizes"].items()}
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
            raise ProtocolError(f"A message is malformed: {error!r}.") from error
        if min(sizes.values(), default=0) < 0 or sum(sizes.values()) > MAX_ATTACHED_BYTES:
            raise ProtocolError("A message's attachments are over the limit.")
        return message, sizes
