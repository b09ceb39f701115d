"""What the worker does for each kind of request. Those that need no model do not load torch."""

import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from matsmith.contract.adjustments import Adjustments, levels
from matsmith.contract.messages import Message
from matsmith.contract.progress import Listener, Progress
from matsmith.contract.recipe import DEFAULT_MODEL, Recipe
from matsmith.contract.record import MAPS, Record
from matsmith.maps import preview
from matsmith.maps.adjusting import apply_levels
from matsmith.maps.enlarging import fit_size
from matsmith.maps.export import export
from matsmith.maps.material import Material
from matsmith.maps.reading import decode_maps
from matsmith.maps.writing import encode_maps, encode_png

if TYPE_CHECKING:
    from matsmith.engine.engine import Engine

THUMBNAIL_SIDE, PREVIEW_SIDE = 128, 256


class Jobs:
    """Each public method serves the request of its name, and yields the replies."""

    def __init__(self, device: str | None, precision: str | None) -> None:
        self._device, self._precision = device, precision
        self._loaded: tuple[str, Engine] | None = None

    def generate(self, request: Message, report: Listener) -> Iterator[Message]:
        body, recipe = request.body, Recipe(**request.body["recipe"])
        yield from self._introduce(request)
        made = self._engine(request).variants(
            recipe,
            body.get("variants", 1),
            image=request.attachments.get("image"),
            parent=_material(request) if "record" in body else None,
            progress=report,
        )
        start = time.perf_counter()
        for material in made:
            seconds = time.perf_counter() - start
            thumbnail = encode_png(preview.ball(material, THUMBNAIL_SIDE))
            yield _reply(material, seconds, thumbnail=thumbnail)
            start = time.perf_counter()

    def bake(self, request: Message, report: Listener) -> Iterator[Message]:
        body, engine, draft = request.body, self._engine(request), _material(request)
        if body.get("patience") and body["detail"]:
            width, height = fit_size(draft.size, body["size"])
            rate = engine.refining_rate(draft, report)
            yield Message("estimate", body={"seconds_per_megapixel": rate})
            if rate * width * height / 1e6 > body["patience"]:
                return
        start = time.perf_counter()
        material = engine.refine(draft, body["size"], detail=body["detail"], progress=report)
        seconds = time.perf_counter() - start
        report(Progress("Packing the maps", 1, 1))
        yield _reply(material, seconds)

    def export(self, request: Message, report: Listener) -> Iterator[Message]:
        report(Progress("Exporting"))
        body, adjustments = request.body, Adjustments(**request.body["adjustments"])
        made = export(
            _material(request), body["preset"], body["name"], adjustments, body["left_behind"]
        )
        yield Message("result", body={"left_behind": made.left_behind}, attachments=made.files)

    def preview(self, request: Message, _: Listener) -> Iterator[Message]:
        material, adjustments = _material(request), Adjustments(**request.body["adjustments"])
        adjusted = apply_levels(material, levels(adjustments, material.statistics))
        picture = encode_png(preview.ball(adjusted, PREVIEW_SIDE))
        yield Message("result", attachments={"preview": picture})

    def fetch(self, request: Message, report: Listener) -> Iterator[Message]:
        checkpoint = self._engine(request).checkpoint
        checkpoint.listen = report
        verify = request.body.get("verify", False)
        if not verify or checkpoint.local_parts():  # A repair downloads no model that is not there.
            checkpoint.fetch(verify=verify)
        yield from self._introduce(request)

    def warm(self, request: Message, report: Listener) -> Iterator[Message]:
        self._engine(request).warm(report)
        yield from self._introduce(request)

    def doctor(self, _: Message, __: Listener) -> Iterator[Message]:
        from matsmith.engine import devices, doctor

        device = devices.pick_device(self._device)
        found = doctor.diagnose(device, devices.pick_precision(device, self._precision))
        yield Message("device", body=asdict(found))
        yield Message("result", body={"text": doctor.describe(found)})

    def _introduce(self, request: Message) -> Iterator[Message]:
        from matsmith.engine.doctor import diagnose

        networks = self._engine(request).networks
        yield Message("device", body=asdict(diagnose(networks.device, networks.dtype)))

    def _engine(self, request: Message) -> "Engine":
        from matsmith.engine.engine import Engine

        model = request.body.get("model", DEFAULT_MODEL)
        if self._loaded is None or self._loaded[0] != model:
            self._loaded = None  # Two models would not fit.
            self._loaded = model, Engine(model, self._device, self._precision)
        self._loaded[1].checkpoint.refusal = request.body.get("refusal")
        return self._loaded[1]


def _material(request: Message) -> Material:
    files = {role: (f"The {role} map", request.attachments[role]) for role in MAPS}
    return decode_maps(files, Record.from_json(request.body["record"]))


def _reply(material: Material, seconds: float, **more: bytes) -> Message:
    body = {"record": material.record.to_json(), "engine_seconds": seconds}
    return Message("result", body=body, attachments=encode_maps(material) | more)
