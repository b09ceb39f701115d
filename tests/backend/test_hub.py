"""The default model's whole path, against a loopback stand-in for the hub."""

import json

import pytest

from matsmith import Recipe
from tests.support.hub import MAIN, serve
from tests.support.processes import cli, worker

PINNED = "4d452731535bd5c74261d6645623a573326f6f36"
SMALL = Recipe("slate", size=(64, 64))


@pytest.fixture
def hub(miniature, tmp_path):
    with serve(miniature) as hub:
        hub.variables = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "hf")}
        yield hub


def fetched(hub):
    paths = (path for method, path in hub.requests if method == "GET" and "/resolve/" in path)
    return [path.split("/", 5)[5] for path in paths]


def test_the_default_model_downloads_what_it_needs_and_then_no_more(hub, tmp_path):
    first = cli("generate", "slate", "--size", 128, "--out", tmp_path / "a", **hub.variables)
    assert first.returncode == 0, first.stderr
    record = json.loads((tmp_path / "a/slate.json").read_bytes())
    assert record["model"] == {"name": "stablematerials", "revision": PINNED}
    assert all(PINNED in path and "gvecchio/StableMaterials" in path for _, path in hub.requests)
    folders = {file.partition("/")[0] for file in fetched(hub) if "/" in file}
    assert folders == {"scheduler", "tokenizer", "text_encoder", "unet_lcm", "vae"}
    assert not [file for file in fetched(hub) if file.endswith((".py", ".bin"))]

    hub.requests.clear()
    second = cli("generate", "slate", "--size", 128, "--out", tmp_path / "b", **hub.variables)
    assert second.returncode == 0, second.stderr
    assert hub.requests == []
    maps = [(tmp_path / run / "slate_height.png").read_bytes() for run in "ab"]
    assert maps[0] == maps[1]


def test_failures_name_the_ways_on_and_a_retry_recovers(hub):
    with worker(**hub.variables) as link:
        link.request(1, SMALL, online=False)
        assert "online access is off" in link.finish()[-1].body["message"]
        assert hub.requests == []

        hub.status = 403
        link.request(2, SMALL)
        message = link.finish()[-1].body["message"]
        assert all(words in message for words in ("403", "Try again", "folder", "starter"))

        hub.status, hub.zeroed = 200, {"vae/diffusion_pytorch_model.safetensors"}
        link.request(3, SMALL)
        messages = link.finish()
        assert "damaged" in messages[-1].body["message"]
        downloads = [m.body for m in messages if m.body.get("stage") == "Downloading unet_lcm"]
        assert downloads[-1]["done"] / downloads[-1]["total"] > 0.99

        hub.zeroed = set()
        link.request(4, SMALL)
        assert link.finish()[-1].kind == "done"

        link.request(5, SMALL, model="studio/fine-tune")
        record = json.loads(link.finish()[-2].body["record"])
        assert record["model"] == {"name": "studio/fine-tune", "revision": MAIN}
