"""One training run: its settings, its data and its folder."""

import copy
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from torch import Tensor

from matsmith.contract.models import Part
from matsmith.engine.engine import Engine
from matsmith.engine.models.checkpoint import Checkpoint
from matsmith.engine.models.description import DEFAULTS_FILE, SamplingDefaults
from matsmith.maps.io.library import Entry
from matsmith.training import lineage
from matsmith.training.config import Config


@dataclass(frozen=True)
class Textures:
    """Where unlabelled textures come from: a folder, or a text-to-image model and its prompts."""

    folder: Path | None = None
    model: str | None = None
    prompts: Path | None = None


@dataclass(frozen=True)
class Run:
    config: Config
    sets: list[Entry]
    held_out: list[Entry]
    textures: Textures
    base: Checkpoint | None
    """Each network starts from this checkpoint's, where it has one."""
    out: Path
    """The checkpoint that is being made."""
    device: torch.device
    dtype: torch.dtype
    processes: PartialState

    @property
    def work(self) -> Path:
        """Optimiser states, encoded tiles and logs, which the checkpoint does not need."""
        return self.out / "training"

    @cached_property
    def _data_key(self) -> str:
        """Of all that the tiles and their conditions are drawn from."""
        folders = [entry.folder for entry in self.sets] + [self.textures.folder]
        files = (file for folder in filter(None, folders) for file in sorted(folder.rglob("*")))
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        labels = [(entry.caption, entry.category) for entry in self.sets]
        settings = self.config.size, self.config.seed, self.config.data, self.config.conditions
        return lineage.key_of(self.work, (), stamps, labels, settings)

    def engine(self) -> Engine:
        """On the parts that have been published so far."""
        return Engine(self.out, str(self.device))

    def inherited(self, kind: Any, part: Part) -> Any:
        """The base's network, ready to train, or None."""
        if self.base and self.base.has(part):
            return self.base.load(kind, part).requires_grad_(True)
        return None

    def published(self, kind: Any, part: Part) -> Any:
        """A network that an earlier stage made, frozen."""
        return Checkpoint(str(self.out)).load(kind, part)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def save(self, state: object, name: str) -> None:
        """Write under `work`, whole or not at all."""
        part = self.work / f"{name}.part"
        torch.save(state, part)
        part.replace(self.work / name)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """The first process goes first, with the cores of those that wait."""
        threads = torch.get_num_threads()
        with self.processes.main_process_first():
            torch.set_num_threads(threads * self.processes.num_processes)
            try:
                yield
            finally:
                torch.set_num_threads(threads)

    def cached(
        self,
        name: str,
        make: Callable[[], dict[str, Tensor]],
        after: tuple[str, ...] = (),
        *,
        also: tuple[object, ...] = (),
    ) -> dict[str, Tensor]:
        """Tensors that the first process makes and all read, until a stage in `after` moves on.

        `also` is whatever else they rest on.
        """
        with self.alone():
            key = lineage.key_of(self.work, after, self._data_key, *also)
            if not ((self.work / name).exists() and lineage.is_current(self.work, name, key)):
                self.save(make(), name)
                lineage.note(self.work, name, key)
        return dict(torch.load(self.work / name, weights_only=True, mmap=True))

    def pixels(self, name: str, shape: tuple[int, ...], row: Callable[[int], Any]) -> Tensor:
        """A uint8 array that stays on disk, as a library can outgrow memory.

        Each process makes its share of the rows.
        """
        file, part = self.work / f"{name}.npy", self.work / f"{name}.part"
        missing = not (file.exists() and lineage.is_current(self.work, file.name, self._data_key))
        self.processes.wait_for_everyone()
        if missing:
            if self.processes.is_main_process:
                np.lib.format.open_memmap(part, "w+", np.uint8, shape)
            self.processes.wait_for_everyone()
            rows = np.lib.format.open_memmap(part, "r+")
            first, count = self.processes.process_index, self.processes.num_processes
            for number in range(first, shape[0], count):
                rows[number] = np.round(np.asarray(row(number)) * 255)
            rows.flush()
            del rows
            self.processes.wait_for_everyone()
            if self.processes.is_main_process:
                part.replace(file)
                lineage.note(self.work, file.name, self._data_key)
            self.processes.wait_for_everyone()
        return torch.from_numpy(np.load(file, mmap_mode="c"))

    def publish(self, part: Any, folder: Part) -> None:
        """Save a network or its companion into the checkpoint. Weights are stored in fp16."""
        if self.processes.is_main_process:
            stored = copy.deepcopy(part)
            for weight in stored.parameters() if hasattr(stored, "parameters") else ():
                weight.data = weight.data.half().contiguous()
            if hasattr(stored, "register_to_config"):
                stored.register_to_config(_name_or_path="")  # Or it would name a local path.
            stored.save_pretrained(self.out / folder)
        self.processes.wait_for_everyone()

    def publish_defaults(self, defaults: SamplingDefaults) -> None:
        self.processes.wait_for_everyone()
        if self.processes.is_main_process:
            (self.out / DEFAULTS_FILE).write_text(json.dumps(asdict(defaults), indent=2) + "\n")
        self.processes.wait_for_everyone()
