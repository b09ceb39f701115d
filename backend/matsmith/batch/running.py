"""Makes the materials that are missing. Several processes share the rows, and never wait."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from matsmith.batch import page
from matsmith.batch.orders import Order
from matsmith.contract.errors import InputError, MatsmithError, ModelError, one_line
from matsmith.contract.files import check_free, write_files
from matsmith.contract.models import Model
from matsmith.contract.progress import Listener, Progress
from matsmith.contract.recipe import Recipe
from matsmith.contract.record import Record
from matsmith.engine.inputs import read_inputs
from matsmith.maps.io.writing import file_names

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
                if fault := order.error or self._make(order, say):
                    say(f"Line {order.line}: {fault}")
                    failures += 1
        finally:
            states = [(order, self._fault(order)) for order in orders]
            states += [(order, None) for order in self._earlier(orders)]
            write_files(self.out, {INDEX: page.page(states).encode()}, overwrite=True)
        return failures

    def _make(self, order: Order, say: Callable[[str], None]) -> str | None:
        """A folder appears whole or not at all. A fault of the model or the disk ends the batch."""
        assert order.recipe
        folder, staging = self.out / order.folder, self.out / f".{order.folder}"
        shutil.rmtree(staging, ignore_errors=True)

        def tell(text: str) -> None:
            say(f"Line {order.line}: {text}")

        def pass_notice(progress: Progress) -> None:
            if progress.notice:
                tell(progress.notice)

        try:
            if not (missing := self._missing(order)):
                return None
            recipe, sources = order.directions.read(order.recipe, tell)
            material = next(self._engine.run(recipe, sources, progress=pass_notice))
        except ModelError:
            raise
        except (MatsmithError, RuntimeError, MemoryError) as error:
            fault = " ".join((one_line(error) or str(error)).split())[:300]
            write_files(staging, {"fault.txt": fault.encode()}, overwrite=True)
            return fault
        material.save(staging, order.name)
        if folder.exists():  # The files that are there may have been edited.
            for name in missing:
                (staging / name).replace(folder / name)
            shutil.rmtree(staging)
        else:
            staging.rename(folder)
        return None

    def _missing(self, order: Order) -> list[str]:
        """The files that the order's folder lacks."""
        folder, names = self.out / order.folder, file_names(order.name)
        if folder.exists() and any(folder.iterdir()):
            self._check(order, folder / names["record"])
        return _lacking(folder, order.name)

    def _check(self, order: Order, file: Path) -> None:
        record = Record.from_json(file.read_bytes()) if file.is_file() else None
        if not (record and record.recipe and self._is_of(order, record.recipe)):
            raise InputError(f"{order.folder} holds another material. Move it, or rename the row.")

    def _is_of(self, order: Order, made: Recipe) -> bool:
        """Whether that is the order's recipe with its defaults written out, on the same pixels."""
        assert order.recipe
        if made.model and not made.model.is_served_by(Model.at(self.model)):
            return False
        recipe, sources = order.directions.read(order.recipe, lambda _: None)
        named = replace(
            recipe, inputs=made.inputs, parameters={**made.parameters, **recipe.parameters}
        )
        asked = {key: value for key, value in asdict(named).items() if value is not None}
        if not (asked.items() <= asdict(made).items() and made.inputs.keys() == sources.keys()):
            return False
        try:
            read_inputs(made, sources, sources, ())
        except InputError:
            return False
        return True

    def _fault(self, order: Order) -> str | None:
        noted = self.out / f".{order.folder}/fault.txt"
        if order.error or noted.exists():
            return order.error or noted.read_text("utf-8")
        return "Not made yet." if _lacking(self.out / order.folder, order.name) else None

    def _earlier(self, orders: list[Order]) -> Iterator[Order]:
        """The materials that other batches have left in the library."""
        ours = {order.folder.casefold() for order in orders}
        for file in sorted(self.out.glob("[!.]*/*.json")):
            if file.parent.name.casefold() not in ours and not _lacking(file.parent, file.stem):
                with suppress(InputError):
                    recipe = Record.from_json(file.read_bytes()).recipe
                    yield Order(
                        0, recipe.prompt if recipe else "", file.stem, file.parent.name, recipe
                    )

    @cached_property
    def _engine(self) -> Engine:
        from matsmith.engine.devices import share_of_device
        from matsmith.engine.engine import Engine

        try:
            device = share_of_device(self.device, int(os.environ.get("LOCAL_RANK", "0")))
            return Engine(self.model, device, self.precision)
        except InputError as error:  # No row is to blame.
            raise ModelError(str(error)) from error


def _lacking(folder: Path, name: str) -> list[str]:
    files = (folder / each for each in file_names(name).values())
    return [file.name for file in files if not (file.is_file() and file.stat().st_size)]
