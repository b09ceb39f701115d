"""`python build.py gpu`. These fail where there is no accelerator."""

import gc

import pytest
import torch

from benchmarks.full_size import FOLDER, write_checkpoint
from matsmith import Engine, Recipe
from matsmith.engine.devices import PRECISIONS, pick_device
from matsmith.maps.resizing import resize
from tests.support.oracle import CASES, load_case, psnr


@pytest.fixture(autouse=True)
def accelerator(monkeypatch):
    assert pick_device().type != "cpu", "torch finds no GPU here"
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.mark.parametrize("name", CASES)
def test_fp32_matches_the_published_pipeline(name, tmp_path):
    case = load_case(name, tmp_path)
    engine = Engine(case.folder, precision="fp32")
    assert case.latent_error(engine.drafter.latents(*case.arguments)) < 1e-4
    assert psnr(engine.drafter.channels(*case.arguments)[0], case.maps) >= 37


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("quality", ["draft", "full"])
def test_a_recipe_gives_the_cpus_picture(precision, quality):
    recipe = Recipe("red brick wall", seed=1, quality=quality)
    engine = Engine("starter", precision=precision)
    ours = next(engine.variants(recipe, 3))
    assert engine.networks.dtype == PRECISIONS[precision]
    assert psnr(ours.channels(), Engine("starter", "cpu", "fp32").generate(recipe).channels()) > 28


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("refiner", ["diffusion", "detail"])
def test_a_bake_gives_the_cpus_picture_and_its_draft(precision, refiner):
    cpu = Engine("starter", "cpu", "fp32")
    draft = cpu.generate(Recipe("red brick wall"))
    ours = Engine("starter", precision=precision).refine(draft, 1024, refiner=refiner).channels()
    assert psnr(ours, cpu.refine(draft, 1024, refiner=refiner).channels()) > 30
    assert psnr(resize(ours, 128, 128), resize(draft.channels(), 128, 128)) >= 35


def test_graphs_are_used_and_change_nothing():
    engine, recipe = Engine("starter"), Recipe("red brick wall")
    first = engine.generate(recipe).channels()
    engine.generate(Recipe("sand"))
    assert psnr(engine.generate(recipe).channels(), first) > 40
    replayed = engine.networks._denoisers["unet_lcm"].replayed
    if engine.networks.device.type == "cuda" and not torch.version.hip:
        assert [graph and graph[1] for graph in replayed._graphs.values()] == [2]
    else:
        assert replayed is None


@pytest.mark.parametrize(
    ("gigabytes", "precision", "size"),
    [(3.4, "fp16", 512), (3.4, "fp32", 512), (5.4, "fp16", 4096)],
)
def test_it_fits_a_small_card(monkeypatch, gigabytes, precision, size):
    """What a 4 GB or a 6 GB card has left beside the driver."""
    gc.collect()
    torch.cuda.empty_cache()
    room, total = int(gigabytes * 2**30), torch.cuda.mem_get_info()[1]
    monkeypatch.setattr(
        torch.cuda, "mem_get_info", lambda *_: (room - torch.cuda.memory_reserved(), room)
    )
    torch.cuda.set_per_process_memory_fraction(room / total)
    try:
        engine = Engine(write_checkpoint(FOLDER), precision=precision)
        assert engine.generate(Recipe("brick", size=(size, size))).size == (size, size)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
