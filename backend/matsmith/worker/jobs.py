"""What the worker does for each kind of request. Those that need no model do not load torch."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from matsmith.contract.adjustments import Adjustments
from matsmith.contract.messages import Message
from matsmith.contract.models import DEFAULT_MODEL, Model
from matsmith.contract.progress import Listener, Progress
from matsmith.contract.recipe import Recipe, Role
from matsmith.contract.request import MapFiles, Request, Result, maps_in
from matsmith.maps import preview
from matsmith.maps.adjusting import adjusted
from matsmith.maps.export import export
from matsmith.maps.io.png import encode_png
from matsmith.maps.resizing import resize
from matsmith.maps.texture_set import TextureSet
from matsmith.worker import files, photos

if TYPE_CHECKING:
    from matsmith.engine.engine import Engine

ASSET_SIDE = 256


class Jobs:
    """Each public method serves the request of its name, and yields the replies."""

    def __init__(self, device: str | None, precision: str | None) -> None:
        self._device, self._precision = device, precision
        self._loaded: tuple[str, Engine] | None = None

    def generate(self, message: Message, report: Listener) -> Iterator[Message]:
        from matsmith.engine.operations import operation_of

        request = Request.from_message(message)
        whole = operation_of(request.recipe).keeps_resolution
        stored = {
            role: _whole(source) if whole and role == Role.PARENT else files.as_stored(role, source)
            for role, source in request.inputs.items()
        }
        inputs = {
            role: files.decode(source) if isinstance(source, MapFiles) else source
            for role, source in stored.items()
        }
        with self._engine(message) as engine:
            yield _introduction(engine)
            recipe, start = _located(request.recipe, message), time.perf_counter()
            for material in engine.run(recipe, inputs, request.count, progress=report):
                seconds = time.perf_counter() - start
                yield Result(files.encode(material), stored).to_message(engine_seconds=seconds)
                start = time.perf_counter()

    def bake(self, message: Message, report: Listener) -> Iterator[Message]:
        recipe, shown, draft = _baking(message)
        edited, max_seconds = maps_in(message, Role.DRAFT).edited, message.body.get("max_seconds")
        inputs = Request.from_message(message).inputs
        pictures = {role: file for role, file in inputs.items() if isinstance(file, bytes)}
        assert recipe.size
        with self._engine(message) as engine:
            if max_seconds and recipe.detail != 0:
                seconds = engine.estimate(recipe, draft, progress=report)
                yield Message("estimate", body={"seconds": seconds})
                if seconds > max_seconds:
                    return
            start = time.perf_counter()
            (baked,) = engine.run(recipe, {Role.DRAFT: draft, **pictures}, progress=report)
        seconds = time.perf_counter() - start
        report(Progress("Packing the maps", 1, 1))
        if draft is not shown:  # It was shrunk to leave room for detail, which would blur an edit.
            baked = baked.with_maps({r: resize(shown.maps[r], *recipe.size) for r in edited})
        yield Result(files.encode(baked, pictured=draft)).to_message(engine_seconds=seconds)

    def crop(self, message: Message, report: Listener) -> Iterator[Message]:
        recipe, _, draft = _baking(message)
        with self._engine(message) as engine:
            crop, surfaces = engine.crop(recipe, draft, message.body["side"], report)
        lit = (preview.flat(crop.channels()) * 255 + 0.5).astype("uint8")
        yield Message(
            "result", 0, {"surfaces": surfaces, "size": crop.size}, {"crop": lit.tobytes()}
        )

    def export(self, message: Message, report: Listener) -> Iterator[Message]:
        report(Progress("Exporting"))
        body, material = message.body, files.decode(maps_in(message))
        adjustments = Adjustments(**body["adjustments"])
        made = export(material, body["preset"], body["name"], adjustments, body["left_behind"])
        yield Message("result", body={"left_behind": made.left_behind}, attachments=made.files)

    def preview(self, message: Message, _: Listener) -> Iterator[Message]:
        material = files.decode(maps_in(message))
        adjustments = Adjustments(**message.body["adjustments"])
        picture = encode_png(preview.ball(adjusted(material, adjustments), ASSET_SIDE))
        yield Message("result", attachments={"preview": picture})

    def read(self, message: Message, report: Listener) -> Iterator[Message]:
        report(Progress("Reading the maps"))
        yield files.read(message)

    def photo(self, message: Message, report: Listener) -> Iterator[Message]:
        report(Progress("Reading the photo"))
        yield photos.read(message)

    def fetch(self, message: Message, report: Listener) -> Iterator[Message]:
        verify = message.body.get("verify", False)
        with self._engine(message) as engine:
            # A repair downloads no model that is not there.
            if not verify or engine.checkpoint.local_parts():
                engine.checkpoint.fetch(report, verify=verify)
            yield _introduction(engine)

    def warm(self, message: Message, report: Listener) -> Iterator[Message]:
        with self._engine(message) as engine:
            engine.warm(report)
            yield _introduction(engine)

    def doctor(self, _: Message, __: Listener) -> Iterator[Message]:
        from matsmith.engine import devices, doctor

        device = devices.pick_device(self._device)
        found = doctor.diagnose(device, devices.pick_precision(device, self._precision))
        yield Message("device", body=asdict(found))
        yield Message("result", body={"text": doctor.describe(found)})

    @contextmanager
    def _engine(self, message: Message) -> Iterator[Engine]:
        from matsmith.engine.engine import Engine
        from matsmith.engine.models import downloads

        location = message.body.get("location", DEFAULT_MODEL)
        with downloads.refused(message.body.get("refusal")):
            if self._loaded is None or self._loaded[0] != location:
                self._loaded = None  # Two models would not fit.
                self._loaded = location, Engine(location, self._device, self._precision)
            yield self._loaded[1]


def _whole(parent: MapFiles | bytes) -> MapFiles:
    """A parent as the .blend will keep it, for an operation that keeps its resolution."""
    assert isinstance(parent, MapFiles)
    material = files.decode(parent)
    if parent.edited:
        return files.encode(material.as_stored())
    return replace(parent, files={**parent.files, **files.thumbnail(material)})


def _baking(message: Message) -> tuple[Recipe, TextureSet, TextureSet]:
    """A bake's recipe, the maps as they are shown, and those at the size that it starts from."""
    shown = files.decode(maps_in(message, Role.DRAFT))
    draft = files.resized(shown, tuple(message.body.get("start_size", shown.size)))
    return _located(Request.from_message(message).recipe, message), shown, draft


def _located(recipe: Recipe, message: Message) -> Recipe:
    """Behind ssh, only this machine can tell a folder from a hub id, or follow a link to it."""
    if recipe.model and recipe.model.revision:
        return recipe
    return replace(recipe, model=Model.at(message.body.get("location", DEFAULT_MODEL)))


def _introduction(engine: Engine) -> Message:
    from matsmith.engine.doctor import diagnose

    networks = engine.networks
    found = diagnose(networks.device, networks.dtype, networks.failure)
    return Message("device", body=asdict(found))
