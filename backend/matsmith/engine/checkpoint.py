"""A checkpoint in the published folder layout: where its parts are, and what it says of itself."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import torch

from matsmith.contract.errors import MatsmithError, ModelError
from matsmith.contract.models import DRAFT_PARTS, hub_id
from matsmith.contract.progress import Listener, Progress, ignore
from matsmith.contract.recipe import DEFAULT_MODEL, STARTER_MODEL
from matsmith.contract.record import Source
from matsmith.engine.hub import Repository

STARTER_FOLDER = Path(__file__).parent.parent / "starter"
HABITS_FILE = "matsmith.json"
KEY_FILES = {
    "scheduler": "scheduler_config.json",
    "tokenizer": "tokenizer_config.json",
    "processor": "preprocessor_config.json",
    "text_encoder": "model.safetensors",
    "vision_encoder": "model.safetensors",
    "unet": "diffusion_pytorch_model.safetensors",
    "unet_lcm": "diffusion_pytorch_model.safetensors",
    "unet_refiner": "diffusion_pytorch_model.safetensors",
    "vae": "diffusion_pytorch_model.safetensors",
}

DecodePath = Literal["auto", "circular", "margin"]


@dataclass(frozen=True)
class Habits:
    """A checkpoint's optional matsmith.json. The defaults are the published model's."""

    guidance: float = 10.0
    full_guidance: float | None = None
    """For the base UNet, where it needs another than the few-step one."""
    unwrapped_share: float = 0.25
    """The share of the first steps that pad with zeros, which anchors regular patterns."""
    negative: Literal["black image", "empty text"] = "black image"
    decode: DecodePath = "auto"
    guides_mean: bool = True
    """Whether guidance also pushes a tile's mean colour and finish, or only its texture."""
    refiner_noise: float = 1.0
    """The share of the schedule's noise that `unet_refiner` was trained with."""
    polished: bool = False
    """Whether `unet_lcm` has gone past its teacher, so that distilling again would set it back."""

    def __post_init__(self) -> None:
        if not (
            self.guidance >= 1
            and (self.full_guidance is None or self.full_guidance >= 1)
            and 0 <= self.unwrapped_share < 1
            and 0 <= self.refiner_noise <= 1
            and self.negative in ("black image", "empty text")
            and self.decode in ("auto", "circular", "margin")
        ):
            raise ValueError(f"a value is out of range in {self}")


class Checkpoint:
    """`starter`, `stablematerials`, a folder, or a hub id with an optional `@revision`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.refusal: str | None = None
        """Why nothing may be downloaded, if so."""
        self.listen: Listener = ignore
        self._home: Path | Repository
        if name == STARTER_MODEL:
            self._home = STARTER_FOLDER
        elif name != DEFAULT_MODEL and name and (folder := Path(name).expanduser()).is_dir():
            self._home = folder.resolve()
            self.name = self._home.name  # Records travel, and a path would tell of this machine.
        elif address := hub_id(name):
            self._home = Repository(*address)
        else:
            raise ModelError(
                f"There is no model {name!r}. Give {DEFAULT_MODEL}, {STARTER_MODEL}, "
                "a folder that exists, or a hub id such as owner/name."
            )

    def folder(self, part: str) -> Path:
        """The part's folder, downloaded if need be."""
        key_file = f"{part}/{KEY_FILES[part]}"
        if isinstance(self._home, Repository):
            return self._home.fetch(key_file, self.listen, self.refusal)
        if not (self._home / key_file).is_file():
            raise ModelError(f"{self._home} has no {key_file}, which this job needs.")
        return self._home / part

    def fetch(self, *, verify: bool = False) -> list[str]:
        """Get what a text draft needs. `verify` first replaces damaged files, and names them."""
        damaged = []
        if verify and isinstance(self._home, Repository):
            damaged = self._home.drop_damaged(self.listen)
            if damaged and not self.refusal:
                self._home.mend(damaged, self.listen)
        for part in DRAFT_PARTS:
            self.folder(part)
        return damaged

    def local_parts(self) -> dict[str, int]:
        """The bytes of each part that is on this machine."""
        root = self._home.snapshot if isinstance(self._home, Repository) else self._home
        whole = (part for part, key in KEY_FILES.items() if (root / part / key).is_file())
        return {part: sum(f.stat().st_size for f in (root / part).iterdir()) for part in whole}

    def has(self, part: str) -> bool:
        """Whether the checkpoint carries a part. On the hub only the refiner is optional."""
        if isinstance(self._home, Repository) and part != "unet_refiner":
            return True
        return (self.folder("scheduler").parent / part).is_dir()

    def native_side(self, part: str) -> int:
        """Of a UNet, in pixels."""
        unet, vae = self.config(part), self.config("vae")
        with self.reading("configs"):
            return int(unet["sample_size"] * 2 ** (len(vae["block_out_channels"]) - 1))

    def config(self, part: str) -> dict[str, Any]:
        name = KEY_FILES[part] if KEY_FILES[part].endswith(".json") else "config.json"
        with self.reading(part):
            return dict(json.loads((self.folder(part) / name).read_bytes()))

    def load(self, kind: Any, part: str, dtype: torch.dtype = torch.float32) -> Any:
        """A network of the class that we name, with every one of its weights from the file."""
        folder = self.folder(part)
        self.listen(Progress(f"Loading {part}"))
        with self.reading(part):
            network, report = kind.from_pretrained(
                folder,
                dtype=dtype,
                use_safetensors=True,
                local_files_only=True,
                output_loading_info=True,
            )
            if missing := sorted(report["missing_keys"]):
                raise ValueError(f"{len(missing)} weights are missing, such as {missing[0]}")
        return network.requires_grad_(False)

    @contextmanager
    def reading(self, part: str) -> Iterator[None]:
        """Name the part in whatever a library raises over a damaged or foreign file."""
        try:
            yield
        except (MatsmithError, MemoryError):
            raise
        except Exception as error:
            cause = " ".join(str(error).split())[:300]
            if isinstance(self._home, Repository):
                cause += " Use Repair in the preferences, or `matsmith models --verify`."
            raise ModelError(f"The {part} of {self.name} cannot be read: {cause}") from error

    @cached_property
    def habits(self) -> Habits:
        file = self.folder("scheduler").parent / HABITS_FILE
        with self.reading(HABITS_FILE):
            return Habits(**json.loads(file.read_bytes())) if file.exists() else Habits()

    @cached_property
    def source(self) -> Source:
        if isinstance(self._home, Repository):
            return Source(self.name, self.folder("scheduler").parent.name)
        return Source(self.name, _fingerprint(sorted(self._home.glob("*/*.safetensors"))))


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
