"""Fetches the parts of a checkpoint from the Hugging Face hub, each when it is first needed."""

import hashlib
from pathlib import Path, PurePosixPath
from typing import Any

from huggingface_hub import HfApi, RepoFile, constants, hf_hub_download, try_to_load_from_cache
from tqdm import tqdm

from matsmith.contract.errors import MatsmithError, ModelError
from matsmith.contract.progress import Listener, Progress

WAYS_ON = "Try again, choose a folder that holds the model, or choose the starter model."
DATA_SUFFIXES = {".json", ".txt"}
# Always fetched, so that the cache tells whether a checkpoint has a refiner.
REFINER_CONFIG = PurePosixPath("unet_refiner/config.json")

constants.HF_HUB_DISABLE_TELEMETRY = True  # The hub hears of the files we need, and nothing else.
constants.HF_HUB_DISABLE_XET = True  # Plain HTTP is the path that reports progress and is tested.


class Repository:
    def __init__(self, name: str, revision: str) -> None:
        self.name = name
        self.revision = revision
        """Becomes a commit with the first file, so that all parts come from the same one."""

    def fetch(self, key_file: str, listen: Listener, *, online: bool) -> Path:
        """The local folder that holds `key_file` and its companions.

        The key file arrives last, so when it is in the cache the hub is not contacted.
        """
        cached = try_to_load_from_cache(self.name, key_file, revision=self.revision)
        if not isinstance(cached, str):
            if not online:
                raise ModelError(
                    f"{self.name} has to be downloaded, and online access is off. Allow it in "
                    "Preferences > System, choose a folder that holds the model, or choose the "
                    "starter model."
                )
            try:
                cached = self._download(key_file, listen)
            except MatsmithError:
                raise
            except Exception as error:  # The hub's client and its transport share no base class.
                cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
                raise ModelError(f"Could not download {self.name}: {cause} {WAYS_ON}") from error
        folder = Path(cached).parent
        self.revision = folder.parent.name
        return folder

    def _download(self, key_file: str, listen: Listener) -> str:
        part = PurePosixPath(key_file).parent
        stage = f"Downloading {part}"
        listen(Progress(stage))
        tree = HfApi().list_repo_tree(self.name, revision=self.revision, recursive=True)
        files = {PurePosixPath(file.path): file for file in tree if isinstance(file, RepoFile)}
        key = files.pop(PurePosixPath(key_file), None)
        if key is None:
            raise ModelError(f"{self.name} has no {key_file}. {WAYS_ON}")
        # Configs and vocabularies only: never a repository's code or pickles.
        companions = [
            file
            for path, file in files.items()
            if (path.suffix in DATA_SUFFIXES and path.parent in (part, part.parent))
            or path == REFINER_CONFIG
        ]
        done, total = 0, sum(file.size for file in (*companions, key))
        for file in (*companions, key):
            bar = _reporting_bar(listen, Progress(stage, done, total))
            local = hf_hub_download(self.name, file.path, revision=self.revision, tqdm_class=bar)
            _verify(Path(local), file)
            done += file.size
        return local


def _reporting_bar(listen: Listener, start: Progress) -> type:
    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *_: Any, initial: int = 0, **__: Any) -> None:
            super().__init__(disable=True, initial=initial)

        def update(self, n: float | None = 1) -> None:
            self.n += int(n or 0)
            listen(Progress(start.stage, start.done + self.n, start.total))

    return Bar


def _verify(local: Path, listed: RepoFile) -> None:
    """The hub's client checks only a file's size."""
    if listed.lfs is None:
        return
    with local.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    if digest != listed.lfs.sha256:
        local.resolve().unlink()
        local.unlink(missing_ok=True)
        raise ModelError(f"{listed.path} was damaged in the download. {WAYS_ON}")
