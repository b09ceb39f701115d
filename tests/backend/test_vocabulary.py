"""The vocabulary stage, and what it is kept from seeing."""

import numpy as np
import pytest
import torch
import transformers

from matsmith import Engine, Material
from matsmith.contract.errors import InputError
from matsmith.engine.models.checkpoint import STARTER_FOLDER
from matsmith.engine.models.siglip import EXACT_TEXTS, TextTower
from matsmith.evaluation.report import PROMPTS
from matsmith.maps.io.library import list_sets
from matsmith.training import samples
from matsmith.training.config import read_config
from matsmith.training.data import colours, words
from matsmith.training.data.phrases import LEXICON
from matsmith.training.pipeline import train_checkpoint
from tests.support.shared import shared


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    """A very small random SigLIP."""
    folder = tmp_path_factory.mktemp("teacher")
    tokenizer = transformers.CLIPTokenizer.from_pretrained(STARTER_FOLDER / "tokenizer")
    tower = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    tower["num_hidden_layers"] = 2
    text = tower | {"vocab_size": len(tokenizer), "max_position_embeddings": 24}
    torch.manual_seed(0)
    config = transformers.SiglipConfig(text_config=text, vision_config=tower)
    transformers.SiglipModel(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture
def library(tmp_path):
    for name in ("red_brick", "green_grass", "grey_rock"):
        Material.from_channels(np.full((64, 64, 8), 0.5, np.float32)).save(tmp_path / "sets" / name)
    return tmp_path / "sets"


def test_the_unseen_prompts_words_are_in_no_caption_lexicon_or_phrase():
    new = {each["word"] for each in PROMPTS["unseen"].values()}
    assert len(new) == 60
    assert all(each["word"] in prompt.split() for prompt, each in PROMPTS["unseen"].items())
    sets = list_sets(shared("materials/512"), shared("materials/index.csv"))
    captions = [entry.caption for entry in sets]
    told = [file.read_text("utf-8") for file in (LEXICON, words.VOCABULARY)]
    assert new.isdisjoint(words.split(" ".join([*captions, *told, *colours.PALETTE])))

    def trained(held_out):
        return set().union(*words.Vocabulary(sets, held_out).phrases(8000, 0))

    assert new.isdisjoint(trained(read_config("starter").vocabulary.held_out.split()))
    assert len(new & trained([])) > 20


@torch.no_grad()
def test_sharing_equal_padding_gives_the_teachers_own_vectors(teacher):
    tower = TextTower(str(teacher), torch.device("cpu"))
    texts = ["red brick", "moss", "oak", "grey rock", "sand", "old mossy stone wall"]
    ids = tower.tokenizer(texts, padding="max_length", max_length=24, return_tensors="pt").input_ids
    plain = torch.nn.functional.normalize(tower.model(ids).pooler_output)
    torch.testing.assert_close(tower.embed(texts), plain)
    # A random teacher spreads a word over all its padding, so only copies can share theirs.
    for row in (0, -1):
        copies = tower.embed([texts[row]] * (EXACT_TEXTS + 1))
        torch.testing.assert_close(copies, plain[row].expand_as(copies))


def test_the_stage_makes_an_encoder_that_knows_its_words(teacher, library, tmp_path, monkeypatch):
    monkeypatch.setattr(samples, "COUNT", 1)
    monkeypatch.setattr(words, "DICTIONARY", tmp_path / "dictionary.txt")
    words.DICTIONARY.write_text("# Two words.\nzorblax soot")
    (config := tmp_path / "tiny.toml").write_text(
        f"optimiser = 'adamw'\nvocabulary = {{ teacher = '{teacher}', phrases = 300 }}\n"
        "stages.vocabulary = { steps = 3, batch = 16 }\ndata.held_out = 0.0"
    )
    options = {"config": config, "only": ["vocabulary"], "device": "cpu"}
    train_checkpoint(library, tmp_path / "out", base="starter", **options)
    conditioner = Engine(tmp_path / "out", "cpu").networks.conditioner
    assert conditioner.unknown_words("zorblax, soot and red blixzor") == ["blixzor"]
    with torch.no_grad():
        assert not torch.allclose(conditioner.text("zorblax"), conditioner.text("soot"))
    with pytest.raises(InputError, match="as --base"):
        train_checkpoint(library, tmp_path / "other", **options)
