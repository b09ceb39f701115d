"""The detail stage: the network that draws a bake's finest octaves, saved as `detail`."""

import re
from dataclasses import asdict
from functools import partial

import numpy as np
import torch
from torch import Tensor

from matsmith.contract.errors import InputError
from matsmith.contract.models import STARTER_MODEL, Part
from matsmith.contract.surfaces import BUNDLED_FOLDER, Surface
from matsmith.engine.engine import Engine
from matsmith.engine.models.checkpoint import Checkpoint
from matsmith.engine.refining.choosing import Catalogue
from matsmith.engine.refining.network import DetailNetwork
from matsmith.maps.io.library import Entry
from matsmith.maps.io.reading import read_material
from matsmith.maps.resizing import resize
from matsmith.maps.surface import Map
from matsmith.maps.traits import traits
from matsmith.training.data.swatches import SIDE_STEP, Swatch, make_views
from matsmith.training.loop import fit
from matsmith.training.losses.drawing import Networks, drawing
from matsmith.training.periodic import make_periodic
from matsmith.training.run import Run

COARSE_SIDE, MAX_SIDE = 1024, 4096
MOMENTUM = 0.5
OWN_WEIGHTS = ("swatch.weight", "scales", "traits", "owners")


def train_detail(run: Run) -> None:
    settings = run.config.detail
    barred = {entry.group for entry in run.sets if entry.name in settings.held_out}
    sets = {entry.name: entry for entry in run.sets if entry.group not in barred}
    surfaces = _surfaces(run, sets)
    names = sorted({name for each in surfaces.values() for name in (each.coarse, each.fine)})
    if unknown := {name.partition("@")[0] for name in names} - sets.keys():
        raise InputError(f"A surface is drawn from {min(unknown)!r}, which is not a training set.")
    round_trip = Engine(STARTER_MODEL, str(run.device)).drafter.round_trip

    def views(name: str) -> dict[str, Tensor]:
        return make_views(_scan(sets, name), round_trip)

    swatches = {
        name: Swatch(run.cached(f"swatch-{name}.pt", partial(views, name))) for name in names
    }
    torch.manual_seed(run.config.seed)
    network = DetailNetwork(names, {}, 0)
    if settings.inherit:
        _inherit(network)
    make_periodic(network)
    networks = Networks(network)
    edges = [swatches[name] for name in settings.edges if name in swatches]
    steps, listed = run.config.stages["detail"].steps, list(swatches.values())
    loss = drawing(networks, listed, _odds(surfaces, names), edges, steps, run.device)
    fit(run, "detail", networks, loss, momentum=MOMENTUM, muon=False)
    scales = [torch.stack([each.scales(soft=soft) for soft in (False, True)]) for each in listed]
    known = {"scales": torch.stack(scales), **_examples(sets, surfaces)}
    described = {name: asdict(surface) for name, surface in surfaces.items()}
    finished = DetailNetwork(names, described, len(known["owners"]))
    finished.load_state_dict(networks.settle().state_dict() | known)
    run.publish(finished, Part.DETAIL)


def _surfaces(run: Run, sets: dict[str, Entry]) -> dict[str, Surface]:
    """The config's, or else one for each set."""
    if run.config.detail.surfaces:
        return dict(sorted(run.config.detail.surfaces.items()))
    surfaces = {}
    for name, entry in sorted(sets.items()):
        large = max(read_material(entry.folder).size) > COARSE_SIDE
        words = " ".join([*re.findall(r"[^\W\d_]{3,}", name), entry.category])
        coarse = f"{name}@{COARSE_SIDE}" if large else name
        surfaces[name.replace("_", " ")] = Surface(coarse, name, words, entry.caption)
    return surfaces


def _scan(sets: dict[str, Entry], swatch: str) -> Map:
    name, _, side = swatch.partition("@")
    material = read_material(sets[name].folder)
    shrink = min(int(side or MAX_SIDE) / max(material.size), 1)
    if min(material.size) * shrink < SIDE_STEP:
        raise InputError(f"{sets[name].folder} is under {SIDE_STEP} pixels, too small for detail.")
    width, height = (int(n * shrink) // SIDE_STEP * SIDE_STEP for n in material.size)
    return resize(material.channels(), width, height)


def _examples(sets: dict[str, Entry], surfaces: dict[str, Surface]) -> dict[str, Tensor]:
    """Each surface's own scan, and then every set whose caption names a surface."""
    own = {name: traits(_scan(sets, each.coarse))[None] for name, each in surfaces.items()}
    catalogue, found = Catalogue(surfaces, own), [(name, rows[0]) for name, rows in own.items()]
    for entry in sets.values():
        if max(catalogue.scores(entry.caption).values(), default=0) > 1:
            channels = _scan(sets, f"{entry.name}@256")
            found.append((catalogue.choose(channels, entry.caption), traits(channels)))
    return {
        "traits": torch.from_numpy(np.stack([row for _, row in found])),
        "owners": torch.tensor([list(surfaces).index(name) for name, _ in found]),
    }


def _odds(surfaces: dict[str, Surface], names: list[str]) -> Tensor:
    """Of each swatch, for sharp and for soft inputs: more for those that more surfaces use so."""
    uses = torch.tensor(
        [
            [sum(each.fine == name for each in surfaces.values()) for name in names],
            [sum(each.coarse == name for each in surfaces.values()) for name in names],
        ]
    ).sqrt()
    return uses + 0.3 * uses.flip(0)


def _inherit(network: DetailNetwork) -> None:
    """All that is not about another swatch, so that a few new scans need few steps."""
    bundled = Checkpoint(str(BUNDLED_FOLDER)).load(DetailNetwork, Part.DETAIL)
    shared = {name: x for name, x in bundled.state_dict().items() if name not in OWN_WEIGHTS}
    network.load_state_dict(shared, strict=False)
    known = dict(zip(bundled.config.swatches, bundled.swatch.weight, strict=True))
    for name, style in zip(network.config.swatches, network.swatch.weight.detach(), strict=True):
        style.copy_(known.get(name, style))
