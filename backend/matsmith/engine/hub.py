"""Fetches the parts of a checkpoint into the Hugging Face cache, each when it is first needed."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from filelock import FileLock, Timeout
from huggingface_hub import constants

from matsmith.contract.errors import ModelError
from matsmith.contract.progress import Listener, Progress
from matsmith.engine import transfer
from matsmith.engine.transfer import Listed, TransferError

WAYS_ON = "Try again, choose a folder that holds the model, or choose the starter model."
DATA_SUFFIXES = {".json", ".txt"}
# Always fetched, so that the cache tells whether a checkpoint has a refiner.
REFINER_CONFIG = PurePosixPath("unet_refiner/config.json")
COMMIT = re.compile("[0-9a-f]{40}")

constants.HF_HUB_DISABLE_TELEMETRY = True  # The hub hears of the files we need, and nothing else.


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

    def fetch(self, key_file: str, listen: Listener, refusal: str | None) -> Path:
        """The local folder that holds `key_file` and its companions.

        The key file arrives last, so when it is in the cache the hub is not contacted.
        `refusal` is why nothing may be downloaded, if so.
        """
        if not (self.snapshot / key_file).is_file():
            if constants.HF_HUB_OFFLINE:
                refusal = refusal or "HF_HUB_OFFLINE is set. Unset it"
            if refusal:
                raise ModelError(
                    f"{self.name} has to be downloaded, and {refusal}, choose a folder that holds "
                    "the model, or choose the starter model."
                )
            try:
                with self._lock(listen):
                    self._download(PurePosixPath(key_file), listen)
            except (TransferError, OSError) as error:
                cause = str(error).rstrip(".")
                raise ModelError(f"Could not download {self.name}: {cause}. {WAYS_ON}") from error
        return (self.snapshot / key_file).parent

    def drop_damaged(self, listen: Listener) -> list[str]:
        """Delete what no longer has its hash, so that it is fetched again. Returns those paths."""
        damaged, hashes = [], sorted(self.snapshot.rglob("*.sha256"))
        for number, noted in enumerate(hashes):
            file = noted.with_suffix("")
            pulse = partial(listen, Progress("Checking the model", number, len(hashes)))
            if not file.is_file() or transfer.sha256(file, pulse) != noted.read_text():
                damaged.append(file.relative_to(self.snapshot).as_posix())
                file.unlink(missing_ok=True)
        return damaged

    def mend(self, paths: list[str], listen: Listener) -> None:
        try:
            with self._lock(listen):
                listing = self._listing(listen)
                self._get([listing[PurePosixPath(path)] for path in paths], "Repairing", listen)
        except (TransferError, OSError) as error:
            raise ModelError(f"Could not repair {self.name}: {error} {WAYS_ON}") from error

    @contextmanager
    def _lock(self, listen: Listener) -> Iterator[None]:
        self.cache.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.cache / "matsmith.lock")
        while not lock.is_locked:
            try:
                lock.acquire(timeout=0.2)
            except Timeout:
                listen(Progress("Waiting for another download of this model"))
        try:
            yield
        finally:
            lock.release()

    def _download(self, key_file: PurePosixPath, listen: Listener) -> None:
        part = key_file.parent
        listen(Progress(f"Downloading {part}"))
        files = self._listing(listen)
        if (key := files.pop(key_file, None)) is None:
            raise ModelError(f"{self.name} has no {key_file}. {WAYS_ON}")
        if not COMMIT.fullmatch(self.revision):
            self._pin(key, listen)
        # Configs and vocabularies only: never a repository's code or pickles.
        companions = [
            file
            for path, file in files.items()
            if (path.suffix in DATA_SUFFIXES and path.parent in (part, part.parent))
            or path == REFINER_CONFIG
        ]
        self._get([*companions, key], f"Downloading {part}", listen)

    def _get(self, files: list[Listed], stage: str, listen: Listener) -> None:
        files = [file for file in files if not (self.snapshot / file.path).is_file()]
        done, total = 0, sum(file.size for file in files)
        for file in files:
            url = self._url(file)
            report = _reporter(listen, Progress(stage, done, total))
            transfer.download(url, file, self.snapshot / file.path, report)
            done += file.size

    def _url(self, file: Listed) -> str:
        return f"{constants.ENDPOINT}/{self.name}/resolve/{self.revision}/{quote(file.path)}"

    def _listing(self, listen: Listener) -> dict[PurePosixPath, Listed]:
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

        return transfer.persist(read, partial(listen, Progress("Asking the hub")))

    def _pin(self, file: Listed, listen: Listener) -> None:
        def ask() -> str:
            url = self._url(file)
            with transfer.request("HEAD", url) as reply:
                commits = (
                    each.headers.get("X-Repo-Commit", "") for each in (*reply.history, reply)
                )
                return next(filter(COMMIT.fullmatch, commits), "")

        if not (commit := transfer.persist(ask, partial(listen, Progress("Asking the hub")))):
            raise TransferError("The hub did not name the revision.")
        (self.cache / "refs").mkdir(exist_ok=True)
        (self.cache / "refs" / self.revision).write_text(commit)
        self.revision = commit


def _reporter(listen: Listener, before: Progress) -> Callable[[int], None]:
    first: list[tuple[float, int]] = []

    def report(held: int) -> None:
        first[:] = first or [(time.monotonic(), held)]
        seconds, gained = time.monotonic() - first[0][0], held - first[0][1]
        done = before.done + held
        left = seconds * (before.total - done) / gained if gained > 0 and seconds > 2 else None
        listen(Progress(before.stage, done, before.total, left))

    return report
