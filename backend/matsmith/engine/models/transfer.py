"""HTTP to the hub: resumable, checked, and quick to say what is wrong.

The hub's own client starts a killed download again from nothing, checks only sizes, and sits out
a stall for over a minute.
"""

import hashlib
import json
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
from huggingface_hub import get_session
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from matsmith.contract.errors import ModelError
from matsmith.engine.reporting import check_cancelled

# Two silences and the pause between them stay well under half a minute.
SILENCE_SECONDS, TRIES, PAUSE_SECONDS = 10.0, 2, 1.0
REFUSALS = {
    401: "It is private or gated, or does not exist. Set HF_TOKEN if you have access.",
    403: "Access is refused, by the hub or by a proxy.",
    404: "It is not on the hub.",
    429: "The hub has had too many requests from this network.",
}


class TransferError(ModelError):
    def __init__(self, message: str, *, passing: bool = False) -> None:
        super().__init__(message)
        self.passing = passing
        """Whether it is worth another try at once."""


@dataclass(frozen=True)
class Listed:
    path: str
    size: int
    sha256: str | None


@contextmanager
def request(method: str, url: str, **headers: str) -> Iterator[httpx2.Response]:
    headers |= build_hf_headers() | {"Accept-Encoding": "identity"}
    try:
        with get_session().stream(method, url, headers=headers, timeout=SILENCE_SECONDS) as reply:
            if (status := reply.status_code) >= 400:
                cause = REFUSALS.get(status, "The hub has a fault.")
                passing = status == 429 or status >= 500
                raise TransferError(f"HTTP {status}. {cause}", passing=passing)
            yield reply
    except httpx2.TimeoutException as error:
        raise TransferError("The connection stalled.", passing=True) from error
    except httpx2.HTTPError as error:
        raise TransferError(f"The connection failed ({error}).", passing=True) from error


def persist[Result](attempt: Callable[[], Result], headway: Callable[[], int] = int) -> Result:
    """Try again after a passing fault. An attempt that gets further starts the count afresh."""
    failures, furthest = 0, headway()
    while True:
        try:
            return attempt()
        except TransferError as error:
            further = headway() > furthest
            failures, furthest = 1 if further else failures + 1, max(headway(), furthest)
            if not error.passing or failures >= TRIES:
                raise
        check_cancelled()
        time.sleep(0 if further else PAUSE_SECONDS)


def download(url: str, listed: Listed, file: Path, on_bytes: Callable[[int], None]) -> None:
    """The file appears only when it is whole and right. Its hash is kept beside it."""
    part = file.with_name(f"{file.name}.part")
    file.parent.mkdir(parents=True, exist_ok=True)
    part.touch()

    def held() -> int:
        return part.stat().st_size

    def attempt() -> None:
        if held() >= listed.size:
            return
        with request("GET", url, **({"Range": f"bytes={held()}-"} if held() else {})) as reply:
            resumed = reply.status_code == 206  # A mirror may ignore the range.
            with part.open("ab" if resumed else "wb", buffering=0) as stream:
                for chunk in reply.iter_bytes():
                    stream.write(chunk)
                    on_bytes(stream.tell())
                    if stream.tell() > listed.size:
                        return
        if held() < listed.size:
            raise TransferError("The connection was cut.", passing=True)

    if (short := listed.size - held() - shutil.disk_usage(file.parent).free) > 0:
        raise TransferError(f"The disk with {file.parent} needs {short / 1e9:.1f} GB more space.")
    persist(attempt, held)
    on_bytes(held())
    if not accept(part, listed, file):
        part.unlink()
        raise TransferError(f"{listed.path} was damaged in the download.")
    part.replace(file)


def accept(found: Path, listed: Listed, file: Path) -> bool:
    """Whether `found` is what the hub lists. If so, its hash is noted beside `file`."""
    if found.stat().st_size != listed.size or not _parses(found, file):
        return False
    if listed.sha256 not in (None, digest := sha256(found)):
        return False
    hash_file(file).write_text(digest)
    return True


def hash_file(file: Path) -> Path:
    return file.with_name(f"{file.name}.sha256")


def sha256(file: Path) -> str:
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        while block := stream.read(2**24):
            digest.update(block)
            check_cancelled()
    return digest.hexdigest()


def _parses(part: Path, file: Path) -> bool:
    """The hub lists no SHA-256 for small files."""
    try:
        if file.suffix == ".json":
            json.loads(part.read_bytes())
    except ValueError:
        return False
    return file.suffix != ".txt" or b"\0" not in part.read_bytes()
