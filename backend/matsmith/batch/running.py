"""Makes the materials that are missing. Several processes share the rows, and never wait."""

import os
import shutil
from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from matsmith.batch import page
from matsmith.batch.orders import Order
from matsmith.contract.errors import InputError, MatsmithError, ModelError
from matsmith.contract.files import check_free, write_files
from matsmith.contract.progress import Listener, Progress
from matsmith.contract.record import Record
from matsmith.maps.writing import file_names

if TYPE_CHECKING:
    from matsmith.engine.engine import Engine

INDEX = "index.html"


class Batch:
    def __init__(self, out: Path, model: str, device: str | None, precision: str | None) -> None:
        self.out, self.model, self.device, self.precision = out, model, device, precision
        # As accelerate and torchrun set them.
        self.rank = int(os.environ.get("RANK", "0"))
        self.count = int(os.environ.get("WORLD_SIZE", "1"))

    def run(self, orders: list[Order], progress: Listener, say: Callable[[str], None]) -> int:
        """Returns how many of this process's rows failed."""
        index = self.out / INDEX
        ours = not index.is_file() or page.TITLE.encode() in index.read_bytes()
        check_free(self.out, [INDEX], overwrite=ours)
        self.out.mkdir(parents=True, exist_ok=True)
        mine, failures = orders[self.rank :: self.count], 0
        try:
            for number, order in enumerate(mine):
                progress(Progress(f"{number} of {len(mine)}", number, len(mine)))
                if fault := order.error or self._make(order):
                    say(f"Line {order.line}: {fault}")
                    failures += 1
        finally:
            states = [(order, self._fault(order)) for order in orders]
            write_files(self.out, {INDEX: page.page(states).encode()}, overwrite=True)
        return failures

    def _make(self, order: Order) -> str | None:
        """A folder appears whole or not at all. A fault of the model or the disk ends the batch."""
        assert order.recipe
        folder, staging = self.out / order.folder, self.out / f".{order.folder}"
        shutil.rmtree(staging, ignore_errors=True)
        try:
            if folder.exists():
                self._check(order)
                return None
            material = self._engine.generate(order.recipe)
        except ModelError:
            raise
        except (MatsmithError, RuntimeError, MemoryError) as error:
            fault = " ".join(str(error).split())[:300] or "There is not enough memory."
            write_files(staging, {"fault.txt": fault.encode()}, overwrite=True)
            return fault
        material.save(staging, order.name)
        staging.rename(folder)
        return None

    def _check(self, order: Order) -> None:
        assert order.recipe
        file = self.out / order.folder / file_names(order.name)["record"]
        record = Record.from_json(file.read_bytes()) if file.is_file() else None
        made = asdict(record.recipe) if record and record.recipe else {}
        asked = {key: value for key, value in asdict(order.recipe).items() if value is not None}
        model = record and record.model and record.model.name
        if not asked.items() <= made.items() or model not in (self.model, Path(self.model).name):
            raise InputError(f"{order.folder} holds another material. Move it, or rename the row.")

    def _fault(self, order: Order) -> str | None:
        noted = self.out / f".{order.folder}/fault.txt"
        if order.error or noted.exists():
            return order.error or noted.read_text("utf-8")
        return None if (self.out / order.folder).exists() else "Not made yet."

    @cached_property
    def _engine(self) -> "Engine":
        from matsmith.engine.devices import share_of_device
        from matsmith.engine.engine import Engine

        try:
            device = share_of_device(self.device, int(os.environ.get("LOCAL_RANK", "0")))
            return Engine(self.model, device, self.precision)
        except InputError as error:  # No row is to blame.
            raise ModelError(str(error)) from error
