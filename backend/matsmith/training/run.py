"""One training run: its settings, its data and its folder."""

import copy
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from torch import Tensor

from matsmith.engine.checkpoint import HABITS_FILE, Checkpoint, Habits
from matsmith.engine.engine import Engine
from matsmith.maps.library import Entry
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

    def engine(self) -> Engine:
        """On the parts that have been published so far."""
        return Engine(self.out, str(self.device))

    def inherited(self, kind: Any, part: str) -> Any:
        """The base's network, ready to train, or None."""
        if self.base and self.base.has(part):
            return self.base.load(kind, part).requires_grad_(True)
        return None

    def published(self, kind: Any, part: str) -> Any:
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

    def cached(self, name: str, make: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
        """Tensors that the first process makes once, and that every process then reads."""
        with self.alone():
            if not (self.work / name).exists():
                self.save(make(), name)
        return dict(torch.load(self.work / name, weights_only=True, mmap=True))

    def pixels(self, name: str, shape: tuple[int, ...], row: Callable[[int], Any]) -> Tensor:
        """A uint8 array that stays on disk, as a library can outgrow memory.

        Each process makes its share of the rows.
        """
        file, part = self.work / f"{name}.npy", self.work / f"{name}.part"
        missing = not file.exists()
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
            self.processes.wait_for_everyone()
        return torch.from_numpy(np.load(file, mmap_mode="c"))

    def publish(self, part: Any, folder: str) -> None:
        """Save a network or its companion into the checkpoint. Weights are stored in fp16."""
        if self.processes.is_main_process:
            stored = copy.deepcopy(part)
            for weight in stored.parameters() if hasattr(stored, "parameters") else ():
                weight.data = weight.data.half().contiguous()
            if hasattr(stored, "register_to_config"):
                stored.register_to_config(_name_or_path="")  # Or it would name a local path.
            stored.save_pretrained(self.out / folder)
        self.processes.wait_for_everyone()

    def publish_habits(self, habits: Habits) -> None:
        self.processes.wait_for_everyone()
        if self.processes.is_main_process:
            (self.out / HABITS_FILE).write_text(json.dumps(asdict(habits), indent=2) + "\n")
        self.processes.wait_for_everyone()
