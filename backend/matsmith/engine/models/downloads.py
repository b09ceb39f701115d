"""Fetches the parts of a checkpoint into the Hugging Face cache, each when it is first needed."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from filelock import FileLock, Timeout
from huggingface_hub import constants

from matsmith.contract.errors import ModelError
from matsmith.contract.progress import Progress
from matsmith.engine.models import transfer
from matsmith.engine.models.description import OPTIONAL_PARTS
from matsmith.engine.models.transfer import Listed, TransferError
from matsmith.engine.reporting import report

WAYS_ON = "Try again, choose a folder that holds the model, or choose the starter model."
DATA_SUFFIXES = {".json", ".txt"}
# Always fetched, so that the cache tells which optional parts a checkpoint has.
OPTIONAL_CONFIGS = {PurePosixPath(part, "config.json") for part in OPTIONAL_PARTS}
COMMIT = re.compile("[0-9a-f]{40}")

constants.HF_HUB_DISABLE_TELEMETRY = True  # The hub hears of the files we need, and nothing else.

_refusal: ContextVar[str | None] = ContextVar("refusal", default=None)


@contextmanager
def refused(reason: str | None) -> Iterator[None]:
    """With a reason, nothing is downloaded meanwhile, and the error gives it."""
    token = _refusal.set(reason)
    try:
        yield
    finally:
        _refusal.reset(token)


class Repository:
    def __init__(self, name: str, revision: str) -> None:
        self.name = name
        self.cache = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
        self.revision = revision
        """Becomes a commit with the first file, so that all parts come from the same one."""
        with suppress(OSError):
            self.revision = (self.cache / "refs" / revision).read_text()

    @property
    def snapshot(self) -> Path:
        return self.cache / "snapshots" / self.revision

    def fetch(self, key_file: str) -> Path:
        """The local folder that holds `key_file` and its companions.

        The key file arrives last, so when it is in the cache the hub is not contacted.
        """
        if not (self.snapshot / key_file).is_file():
            with self._online("download"):
                self._download(PurePosixPath(key_file))
        return (self.snapshot / key_file).parent

    def mend(self) -> list[str]:
        """Replace the files that are damaged or gone, and return their paths.

        Ours are held to the hash that was noted when they came, and another program's to the hub's.
        """
        found = (f for f in self.snapshot.rglob("*") if not f.is_dir() and f.suffix != ".part")
        files = sorted({f.with_suffix("") if f.suffix == ".sha256" else f for f in found})
        doubtful = []
        for number, file in enumerate(files):
            report(Progress("Checking the model", number, len(files)))
            noted = transfer.hash_file(file)
            if not (
                noted.exists() and file.exists() and transfer.sha256(file) == noted.read_text()
            ):
                doubtful.append(PurePosixPath(file.relative_to(self.snapshot).as_posix()))
        if not doubtful:
            return []
        with self._online("check"):
            listing = self._listing()
            damaged = [listing[p] for p in doubtful if p in listing and self._drop(listing[p])]
            self._get(damaged, "Repairing")
        return [file.path for file in damaged]

    def _drop(self, listed: Listed) -> bool:
        """Unless it is sound. The hub's own client keeps the bytes elsewhere, behind a link."""
        file = self.snapshot / listed.path
        if file.exists() and transfer.accept(file, listed, file):
            return False
        if file.resolve().is_relative_to(self.cache.resolve()):
            file.resolve().unlink(missing_ok=True)
        file.unlink(missing_ok=True)
        return True

    @contextmanager
    def _online(self, verb: str) -> Iterator[None]:
        offline = "HF_HUB_OFFLINE is set. Unset it" if constants.HF_HUB_OFFLINE else None
        if refusal := _refusal.get() or offline:
            raise ModelError(
                f"{self.name} has to be {verb}ed, and {refusal}, choose a folder that holds "
                "the model, or choose the starter model."
            )
        try:
            with self._lock():
                yield
        except (TransferError, OSError) as error:
            cause = str(error).rstrip(".")
            raise ModelError(f"Could not {verb} {self.name}: {cause}. {WAYS_ON}") from error

    @contextmanager
    def _lock(self) -> Iterator[None]:
        self.cache.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.cache / "matsmith.lock")
        while not lock.is_locked:
            try:
                lock.acquire(timeout=0.2)
            except Timeout:
                report(Progress("Waiting for another download of this model"))
        try:
            yield
        finally:
            lock.release()

    def _download(self, key_file: PurePosixPath) -> None:
        part = key_file.parent
        report(Progress(f"Downloading {part}"))
        files = self._listing()
        if (key := files.pop(key_file, None)) is None:
            raise ModelError(f"{self.name} has no {key_file}. {WAYS_ON}")
        if not COMMIT.fullmatch(self.revision):
            self._pin(key)
        # Configs and vocabularies only: never a repository's code or pickles.
        companions = [
            file
            for path, file in files.items()
            if (path.suffix in DATA_SUFFIXES and path.parent in (part, part.parent))
            or path in OPTIONAL_CONFIGS
        ]
        self._get([*companions, key], f"Downloading {part}")

    def _get(self, files: list[Listed], stage: str) -> None:
        files = [file for file in files if not (self.snapshot / file.path).is_file()]
        done, total = 0, sum(file.size for file in files)
        for file in files:
            url = self._url(file)
            on_bytes = _reporter(Progress(stage, done, total))
            transfer.download(url, file, self.snapshot / file.path, on_bytes)
            done += file.size

    def _url(self, file: Listed) -> str:
        return f"{constants.ENDPOINT}/{self.name}/resolve/{self.revision}/{quote(file.path)}"

    def _listing(self) -> dict[PurePosixPath, Listed]:
        def read() -> dict[PurePosixPath, Listed]:
            url = f"{constants.ENDPOINT}/api/models/{self.name}/tree/{self.revision}?recursive=true"
            entries = []
            try:
                while url:
                    with transfer.request("GET", url) as reply:
                        reply.read()
                        entries += [each for each in reply.json() if each["type"] == "file"]
                        url = reply.links.get("next", {}).get("url", "")
                listed = (
                    Listed(e["path"], e["size"], e.get("lfs", {}).get("oid")) for e in entries
                )
                return {PurePosixPath(file.path): file for file in listed if "\\" not in file.path}
            except (ValueError, TypeError, KeyError) as error:
                raise TransferError("Something other than the hub answered.") from error

        return transfer.persist(read)

    def _pin(self, file: Listed) -> None:
        def ask() -> str:
            url = self._url(file)
            with transfer.request("HEAD", url) as reply:
                commits = (
                    each.headers.get("X-Repo-Commit", "") for each in (*reply.history, reply)
                )
                return next(filter(COMMIT.fullmatch, commits), "")

        if not (commit := transfer.persist(ask)):
            raise TransferError("The hub did not name the revision.")
        (self.cache / "refs").mkdir(exist_ok=True)
        (self.cache / "refs" / self.revision).write_text(commit)
        self.revision = commit


def _reporter(before: Progress) -> Callable[[int], None]:
    first: list[tuple[float, int]] = []

    def on_bytes(held: int) -> None:
        first[:] = first or [(time.monotonic(), held)]
        seconds, gained = time.monotonic() - first[0][0], held - first[0][1]
        done = before.done + held
        left = seconds * (before.total - done) / gained if gained > 0 and seconds > 2 else None
        report(Progress(before.stage, done, before.total, left))

    return on_bytes
