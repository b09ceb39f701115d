"""The published architecture on small cards, as the live bytes of a stand-in."""

import json
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from diffusers import AutoencoderKL, DDIMScheduler, UNet2DConditionModel
from torch.utils._python_dispatch import _disable_current_modes

from benchmarks.full_size import SCHEDULER, UNET, VAE
from matsmith import Engine, Material, Recipe
from matsmith.contract.models import Part
from matsmith.engine import memory
from matsmith.engine.models import denoiser, loading
from matsmith.engine.models.checkpoint import Checkpoint
from matsmith.engine.models.conditioning import Conditioner
from matsmith.engine.models.description import DIFFUSERS_WEIGHTS
from matsmith.engine.operations import operation_names
from matsmith.maps.io.png import encode_png
from tests.support.cards import fake_card

GB = 2**30
BLENDER, DRIVER = GB, 350 * 10**6
WORKSPACES = 150 * 10**6  # What the stand-in cannot see has to fit too.
DRAFT = Recipe("red brick wall", steps=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The published configs, with no weights."""
    folder = tmp_path_factory.mktemp("hollow")
    with torch.device("meta"):
        networks = {Part.LCM_UNET: UNet2DConditionModel(**UNET), Part.VAE: AutoencoderKL(**VAE)}
    for part, network in networks.items():
        network.save_config(folder / part)
        (folder / part / DIFFUSERS_WEIGHTS).touch()
    shutil.copytree(folder / Part.LCM_UNET, folder / Part.BASE_UNET)
    DDIMScheduler(**SCHEDULER).save_pretrained(folder / Part.SCHEDULER)
    (folder / "matsmith.json").write_text(json.dumps({"decode": "margin"}))  # The larger decode.
    return folder


@pytest.fixture
def on_card(folder, monkeypatch, tmp_path):
    @_disable_current_modes()  # A skeleton on the meta device is not on the card.
    def unread(kind, config, _=None, dtype=torch.float32):
        with torch.device("meta"):
            network = kind.from_config(config)
        weights = {k: torch.empty(v.shape, dtype=dtype) for k, v in network.state_dict().items()}
        network.load_state_dict(weights, assign=True)
        return network.requires_grad_(False)

    def load(checkpoint, kind, part, plain=Checkpoint.load):
        is_hollow = part == Part.VAE
        return unread(kind, checkpoint.config(part)) if is_hollow else plain(checkpoint, kind, part)

    def run(gigabytes, precision, work):
        """What was free, less the peak."""

        def place(*arguments):
            with card.hollow():
                return loading.place(*arguments)

        monkeypatch.setattr(denoiser, "place", place)
        with fake_card(free := gigabytes * GB - BLENDER - DRIVER) as card:
            work(Engine(folder, "meta", precision))
        print(f"{gigabytes} GB, {precision}: {card.peak / GB:.2f} of {free / GB:.2f} GB")
        return free - card.peak

    monkeypatch.setenv("MATSMITH_CACHE", str(tmp_path))
    monkeypatch.setattr(denoiser, "read_weights", unread)
    monkeypatch.setattr(Checkpoint, "load", load)
    monkeypatch.setattr("matsmith.engine.drafting.Drafter.spare_channels", lambda *_, **__: [0.5])
    for name in ("text", "image"):
        monkeypatch.setattr(Conditioner, name, lambda *_: torch.zeros(1, 1, 768))
    return run


def draft_and_bake(engine, size=4096):
    draft = next(engine.variants(DRAFT, 4))
    baked = engine.refine(draft, size)
    assert (baked.size, baked.recipe.refiner) == ((size, size), "both")


@pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16"])
@pytest.mark.parametrize("gigabytes", [4, 6, 8])
def test_drafts_and_a_4k_bake_stay_within_what_is_free(on_card, gigabytes, precision):
    assert on_card(gigabytes, precision, draft_and_bake) > WORKSPACES


def test_without_the_sharing_out_a_small_card_overflows(on_card, monkeypatch):
    monkeypatch.setattr(memory, "fits", lambda *_: True)
    assert on_card(4, "fp16", partial(draft_and_bake, size=1024)) < 0


def test_every_operation_stays_within_the_smallest_card(on_card):
    noise = np.random.default_rng(0).random((512, 512, 8), np.float32)
    parent, photo = Material.from_channels(noise, DRAFT), encode_png(noise[..., :3])
    mask = encode_png(np.tri(64, dtype=np.float32))
    jobs = {
        "generate": ({}, {"image": photo}),
        "vary": ({}, {"parent": parent}),
        "restyle": ({}, {"parent": parent}),
        "match": ({}, {"image": photo}),
        "mix": ({"other": "moss"}, {"mask": mask}),
        "pattern": ({"pattern": "running"}, {}),
        "redraw": ({}, {"parent": parent, "mask": mask}),
    }
    assert set(jobs) == set(operation_names())

    def work(engine):
        for name, (parameters, inputs) in jobs.items():
            engine.generate(replace(DRAFT, operation=name, parameters=parameters), **inputs)
        next(engine.variants(replace(DRAFT, quality="full"), 2))

    assert on_card(4, "fp32", work) > WORKSPACES
