import json
import ntpath
import subprocess
import sys
import tomllib
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

import matsmith
from matsmith import Recipe
from matsmith.contract import limits
from matsmith.contract.errors import InputError
from matsmith.contract.messages import MAGIC, PREFIX, Decoder, Message, ProtocolError
from matsmith.contract.models import Model, Origin
from matsmith.contract.names import safe_name
from matsmith.contract.recipe import Role, parse_size
from matsmith.contract.record import Record, Statistics

sides = st.integers(limits.MIN_SIDE, limits.MAX_SIDE)
recipes = st.builds(
    Recipe,
    prompt=st.text(min_size=1).filter(str.strip),
    seed=st.integers(0, limits.MAX_SEED),
    quality=st.just("full"),
    size=st.none() | st.tuples(sides, sides),
    guidance=st.none() | st.floats(1, limits.MAX_GUIDANCE),
    negative=st.text(),
    parameters=st.dictionaries(st.text(), st.floats(0, 1) | st.text(), max_size=2),
    inputs=st.dictionaries(st.sampled_from(Role), st.none() | st.just("0" * 64)),
    model=st.none() | st.builds(Model, st.text(), st.sampled_from(Origin), st.text()),
)
messages = st.builds(
    Message,
    st.text(),
    st.integers(0, 2**31),
    st.dictionaries(st.text(), st.text() | st.integers(), max_size=3),
    st.dictionaries(st.text(), st.binary(), max_size=3),
)


def test_importing_the_package_and_the_cli_loads_no_torch_or_numpy():
    code = "import sys, matsmith, matsmith.cli; print({'torch', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_manifest_has_the_packages_version():
    manifest = tomllib.loads((Path(__file__).parents[2] / "blender_manifest.toml").read_text())
    assert manifest["version"] == matsmith.__version__


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"prompt": " \n"}, "empty"),
        ({"prompt": None}, "must be text"),
        ({"prompt": "a" * 3000}, "characters"),
        ({"prompt": "caf\udce9"}, "Unicode"),
        ({"seed": -1}, "seed"),
        ({"seed": 2**31}, "seed"),
        ({"seed": 1.0}, "whole"),
        ({"seed": True}, "seed"),
        ({"steps": 0}, "step count"),
        ({"guidance": float("nan")}, "guidance"),
        ({"quality": "best"}, "quality"),
        ({"size": (512, 9000)}, "height"),
        ({"size": "512"}, "pair"),
        ({"negative": "moss"}, "full quality"),
        ({"image": "photo.png"}, "SHA-256"),
    ],
)
def test_a_bad_recipe_names_its_cause(fields, cause):
    with pytest.raises(InputError, match=cause):
        Recipe(**{"prompt": "brick"} | fields)


def test_variant_seeds_wrap_at_the_limit():
    seeds = [recipe.seed for recipe in Recipe("a", seed=limits.MAX_SEED).variants(2)]
    assert seeds == [limits.MAX_SEED, 0]


@given(recipes, st.floats(0, 1))
def test_a_record_survives_json(recipe, depth):
    record = Record(recipe, 256, 128, depth, 0.5, Statistics((0.1, 0.2, 0.3), (0, 1)))
    assert Record.from_json(record.to_json().encode()) == record


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"format": 3}', "newer"), ("[]", "not a Matsmith"), ("{", "not a Matsmith")],
)
def test_a_foreign_record_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        Record.from_json(text)


@given(sides, sides, st.sampled_from(["x", "X", " x ", "\u00d7"]))
def test_sizes_parse(width, height, times):
    assert parse_size(f"{width}{times}{height}") == (width, height)
    assert parse_size(f" {width} ") == (width, width)


@pytest.mark.parametrize("text", ["", "4k", "512x", "-512", "1.5", "1x2x3"])
def test_other_sizes_are_refused(text):
    with pytest.raises(InputError, match="size"):
        parse_size(text)


@given(st.text() | st.text("./\\:-_ aCON\u00e9\u7816"))
def test_any_text_makes_one_plain_file_name(text):
    name = safe_name(text)
    assert PurePosixPath(name).parts == PureWindowsPath(name).parts == (name,)
    assert not name.startswith((".", "-"))
    assert not ntpath.isreserved(f"{name}.json")
    assert len(f"{name}_basecolor.001".encode()) <= 63


def test_names_keep_their_words():
    assert safe_name('../"caf\u00e9" floor/\u7816 \U0001f9f1') == "caf\u00e9_floor_\u7816"


@given(st.lists(messages, max_size=4), st.integers(1, 50))
def test_messages_survive_any_cutting(sent, step):
    data, decoder = b"".join(message.encode() for message in sent), Decoder()
    received = [m for n in range(0, len(data), step) for m in decoder.feed(data[n : n + step])]
    assert received == sent
    assert not decoder.mid_frame


def framed(head):
    text = json.dumps(head).encode()
    return PREFIX.pack(MAGIC, len(text)) + text


@pytest.mark.parametrize(
    "data",
    [
        b"Hi\n",
        PREFIX.pack(MAGIC, 2**30),
        framed([]),
        framed({"kind": "a", "job": 1, "body": {}, "sizes": {"x": -1}}),
        framed({"kind": "a", "job": 1, "body": {}, "sizes": {"x": 2**40}}),
    ],
)
def test_what_is_not_a_frame_is_refused_at_once(data):
    with pytest.raises(ProtocolError):
        Decoder().feed(data)
