"""What a job tells the user of its result."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from matsmith import Engine, Recipe
from matsmith.cli.options import progress_bar
from matsmith.contract.progress import Progress
from matsmith.evaluation.report import ALL_PROMPTS, UNSEEN


def notices(engine, recipe, count=1):
    heard = []
    list(engine.variants(recipe, count, progress=heard.append))
    return [progress.notice for progress in heard if progress.notice]


def test_full_quality_is_called_rougher_once_unless_it_is_needed(starter):
    quick = {"quality": "full", "steps": 1, "size": (64, 64)}
    (notice,) = notices(starter, Recipe("brick", **quick), count=2)
    assert "rougher than Draft" in notice
    assert not notices(starter, Recipe("brick", negative="moss", **quick))
    assert not notices(starter, Recipe("brick", size=(64, 64)))


def test_the_command_line_prints_a_notice_beside_its_output(capsys):
    with progress_bar() as progress:
        progress(Progress("Generating"))
        progress(Progress("Generating", notice="Look out."))
    assert capsys.readouterr() == ("", "matsmith: Look out.\n")


@pytest.mark.parametrize(
    "prompt",
    ["红砖墙", "旧木地板" * 20, "кирпичная стена", "rote Wand", "altes Holz", "Moos", "brik wall"],
)
def test_a_prompt_that_the_starter_cannot_read_gets_a_notice(starter, prompt):
    (notice,) = notices(starter, Recipe(prompt, size=(64, 64)))
    assert prompt.split()[0][:8] in notice and "English" in notice and len(notice) < 160


def test_the_prompts_that_it_is_judged_on_get_none(starter):
    assert not starter.networks.conditioner.unknown_words(" ".join([*ALL_PROMPTS, *UNSEEN]))


def test_case_accents_number_and_unknown_words_change_nothing(starter):
    text = starter.networks.conditioner.text
    assert torch.equal(text("Boucle\u0301 WALNUTS, sehr schön! 🧱"), text("boucle walnut,"))
    assert not torch.equal(text("boucle"), text("walnut"))


@settings(max_examples=25)
@given(st.text(max_size=30))
def test_any_text_gives_a_condition(starter, prompt):
    assert starter.networks.conditioner.text(prompt).isfinite().all()


def test_a_model_that_reads_pieces_of_words_is_given_them_all(miniature):
    assert not Engine(miniature, "cpu").networks.conditioner.unknown_words("rote Ziegelwand")
