"""A checkpoint in the published folder layout: where its parts are, and loading them."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from matsmith.contract.errors import MatsmithError, ModelError, is_out_of_memory
from matsmith.contract.models import (
    DEFAULT_MODEL,
    DRAFT_PARTS,
    STARTER_MODEL,
    Model,
    Origin,
    Part,
    hub_id,
)
from matsmith.contract.progress import Listener, Progress, ignore
from matsmith.engine.models.description import (
    DEFAULTS_FILE,
    KEY_FILES,
    OPTIONAL_PARTS,
    SamplingDefaults,
)
from matsmith.engine.models.downloads import Repository
from matsmith.engine.reporting import report, reporting

STARTER_FOLDER = Path(__file__).parents[2] / STARTER_MODEL


class Checkpoint:
    """`starter`, `stablematerials`, a folder, or a hub id with an optional `@revision`."""

    def __init__(self, location: str) -> None:
        self._named = Model.at(location)
        self.name, self.origin = self._named.name, self._named.origin
        self._home: Path | Repository
        if self._named.origin == Origin.BUNDLED:
            self._home = STARTER_FOLDER
        elif self._named.origin == Origin.HUB and (address := hub_id(location)):
            self._home = Repository(*address)
        elif location and (folder := Path(location).expanduser()).is_dir():
            self._home = folder.resolve()
        else:
            raise ModelError(
                f"There is no model {location!r}. Give {DEFAULT_MODEL}, {STARTER_MODEL}, "
                "a folder that exists, or a hub id such as owner/name."
            )

    def folder(self, part: Part) -> Path:
        """The part's folder, downloaded if need be."""
        key_file = f"{part}/{KEY_FILES[part]}"
        if isinstance(self._home, Repository):
            return self._home.fetch(key_file)
        if not (self._home / key_file).is_file():
            raise ModelError(f"{self._home} has no {key_file}, which this job needs.")
        return self._home / part

    def fetch(self, progress: Listener = ignore, *, verify: bool = False) -> list[str]:
        """Get what a text draft needs. `verify` first replaces damaged files, and names them."""
        with reporting(progress):
            damaged = self._home.mend() if verify and isinstance(self._home, Repository) else []
            for part in DRAFT_PARTS:
                self.folder(part)
        return damaged

    def local_parts(self) -> dict[Part, int]:
        """The bytes of each part that is on this machine."""
        root = self._home.snapshot if isinstance(self._home, Repository) else self._home
        whole = (part for part, key in KEY_FILES.items() if (root / part / key).is_file())
        return {part: sum(f.stat().st_size for f in (root / part).iterdir()) for part in whole}

    def has(self, part: Part) -> bool:
        """One on the hub is taken to have all the published parts, and is asked about the rest."""
        if isinstance(self._home, Path):
            return (self._home / part).is_dir()
        if part not in OPTIONAL_PARTS or self.name == DEFAULT_MODEL:
            return part not in OPTIONAL_PARTS
        return (self._root / part).is_dir()

    def native_side(self, unet: Part) -> int:
        """In pixels."""
        sampled, vae = self.config(unet), self.config(Part.VAE)
        with self.reading("configs"):
            return int(sampled["sample_size"] * 2 ** (len(vae["block_out_channels"]) - 1))

    def stride(self, unet: Part) -> int:
        """The pixels in one cell of that UNet's coarsest level."""
        levels = sum(len(self.config(part)["block_out_channels"]) - 1 for part in (unet, Part.VAE))
        return int(2**levels)

    def config(self, part: Part) -> dict[str, Any]:
        name = KEY_FILES[part] if KEY_FILES[part].endswith(".json") else "config.json"
        with self.reading(part):
            return dict(json.loads((self.folder(part) / name).read_bytes()))

    @torch.inference_mode(False)
    def load(self, kind: Any, part: Part, dtype: torch.dtype = torch.float32) -> Any:
        """A network of the class that we name, with every one of its weights from the file."""
        folder = self.folder(part)
        report(Progress(f"Loading {part}"))
        with self.reading(part):
            network, found = kind.from_pretrained(
                folder,
                dtype=dtype,
                use_safetensors=True,
                local_files_only=True,
                output_loading_info=True,
            )
            if missing := sorted(found["missing_keys"]):
                raise ValueError(f"{len(missing)} weights are missing, such as {missing[0]}")
        return network.requires_grad_(False)

    @contextmanager
    def reading(self, part: str) -> Iterator[None]:
        """Name the part in whatever a library raises over a damaged or foreign file."""
        try:
            yield
        except Exception as error:
            if isinstance(error, MatsmithError) or is_out_of_memory(error):
                raise
            cause = " ".join(str(error).split())[:300]
            if isinstance(self._home, Repository):
                cause += " Use Repair in the preferences, or `matsmith models --verify`."
            raise ModelError(f"The {part} of {self.name} cannot be read: {cause}") from error

    @cached_property
    def defaults(self) -> SamplingDefaults:
        file = self._root / DEFAULTS_FILE
        with self.reading(DEFAULTS_FILE):
            return SamplingDefaults(**(json.loads(file.read_bytes()) if file.exists() else {}))

    @cached_property
    def model(self) -> Model:
        if isinstance(self._home, Repository):
            return replace(self._named, revision=self._root.name)
        return replace(
            self._named, revision=_fingerprint(sorted(self._home.glob("*/*.safetensors")))
        )

    @property
    def _root(self) -> Path:
        """The small files of a model on the hub come with its scheduler."""
        return self._home if isinstance(self._home, Path) else self.folder(Part.SCHEDULER).parent


def _fingerprint(files: list[Path]) -> str:
    """A hash of 256 evenly spaced samples of each file, which is quick even for gigabytes."""
    digest = hashlib.sha256()
    for file in files:
        size = file.stat().st_size
        with file.open("rb") as stream:
            for offset in range(0, size, max(size // 256, 4096)):
                stream.seek(offset)
                digest.update(stream.read(4096))
    return digest.hexdigest()[:16]
