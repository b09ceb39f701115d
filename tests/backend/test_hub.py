"""The default model's whole path, against a loopback stand-in for the hub."""

import hashlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from huggingface_hub import constants

from matsmith import MatsmithError, Recipe
from matsmith.contract.request import Result
from matsmith.engine.models import transfer
from matsmith.engine.models.checkpoint import Checkpoint
from tests.support.hub import CUT_AT, MAIN, serve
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
    assert record["model"] == {"name": "stablematerials", "origin": "hub", "revision": PINNED}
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
        link.request(1, SMALL, refusal="online access is off")
        assert "online access is off" in link.finish()[-1].body["message"]
        assert hub.requests == []

        for hub.status in (403, 429, 500):
            link.request(2, SMALL)
            message = link.finish()[-1].body["message"]
            assert all(w in message for w in (str(hub.status), "Try again", "folder", "starter"))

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
        record = json.loads(Result.from_message(link.finish()[-2]).maps.record.to_json())
        assert record["model"] == {"name": "studio/fine-tune", "origin": "hub", "revision": MAIN}


WEIGHTS = "unet_lcm/diffusion_pytorch_model.safetensors"


@pytest.fixture
def checkpoint(hub, tmp_path, monkeypatch):
    request = transfer.request

    def only_loopback(method, url, **headers):
        assert url.startswith(hub.url)
        return request(method, url, **headers)

    monkeypatch.setattr(transfer, "request", only_loopback)
    monkeypatch.setattr(constants, "ENDPOINT", hub.url)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hf/hub"))
    return lambda: Checkpoint("stablematerials")


def weights(checkpoint):
    return (checkpoint.folder("unet_lcm").parent / WEIGHTS).read_bytes()


def starts(hub):
    return [start for path, start in hub.starts if path == WEIGHTS]


def test_a_connection_that_is_cut_again_and_again_goes_on_where_it_was(hub, checkpoint):
    hub.mishaps[WEIGHTS] = "cut"
    assert weights(checkpoint()) == hub.files[WEIGHTS]
    assert starts(hub) == list(range(0, len(hub.files[WEIGHTS]), CUT_AT))


def test_a_stall_becomes_a_message(hub, checkpoint, monkeypatch):
    assert transfer.TRIES * (transfer.SILENCE_SECONDS + transfer.PAUSE_SECONDS) < 30
    monkeypatch.setattr(transfer, "SILENCE_SECONDS", 0.3)
    monkeypatch.setattr("tests.support.hub.CUT_AT", 0)
    hub.mishaps[WEIGHTS] = "stall"
    with pytest.raises(MatsmithError, match=r"stalled.*Try again"):
        weights(checkpoint())


def test_a_killed_download_resumes_in_the_next_process(hub, checkpoint, tmp_path):
    hub.mishaps[WEIGHTS] = "stall"
    with worker(**hub.variables) as link:
        link.request(1, SMALL)
        while not any(p.stat().st_size >= CUT_AT for p in tmp_path.rglob("unet_lcm/*.part")):
            assert link.process.poll() is None
            time.sleep(0.1)
    hub.mishaps.clear()
    assert weights(checkpoint()) == hub.files[WEIGHTS]
    assert starts(hub) == [0, CUT_AT]


def test_two_downloads_at_once_fetch_each_file_once(hub, checkpoint):
    with ThreadPoolExecutor() as pool:
        assert set(pool.map(weights, [checkpoint(), checkpoint()])) == {hub.files[WEIGHTS]}
    assert starts(hub) == [0]


def test_damage_in_transit_or_on_disk_is_found_and_mended(hub, checkpoint):
    hub.zeroed = {"unet_lcm/config.json"}
    with pytest.raises(MatsmithError, match=r"config\.json was damaged"):
        weights(checkpoint())
    hub.zeroed = set()
    file = checkpoint().folder("unet_lcm").parent / WEIGHTS
    file.write_bytes(bytes(file.stat().st_size))
    assert checkpoint().fetch(verify=True) == [WEIGHTS]
    assert file.read_bytes() == hub.files[WEIGHTS]


@pytest.mark.parametrize("kept", [1, 0.5])
def test_verify_checks_what_the_hubs_own_client_downloaded(hub, tmp_path, kept):
    cache = tmp_path / "hf/hub/models--gvecchio--StableMaterials"
    (cache / "blobs").mkdir(parents=True)
    for path, data in hub.files.items():
        blob = cache / "blobs" / hashlib.sha256(data).hexdigest()
        blob.write_bytes(data[: int(len(data) * kept)] if path == WEIGHTS else data)
        (link := cache / "snapshots" / PINNED / path).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(blob)
    result = cli("models", "stablematerials", "--verify", **hub.variables)
    assert result.returncode == 0, result.stderr
    assert (cache / "snapshots" / PINNED / WEIGHTS).read_bytes() == hub.files[WEIGHTS]
    assert fetched(hub) == [WEIGHTS] * (kept < 1)
    assert ("has been replaced" in result.stdout) == (kept < 1)


def test_a_full_disk_is_named_before_anything_is_fetched(hub, checkpoint, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 10}))
    with pytest.raises(MatsmithError, match="more space"):
        weights(checkpoint())
    assert not hub.starts
