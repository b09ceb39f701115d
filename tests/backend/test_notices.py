"""What a job tells the user of its result."""

from matsmith import Recipe
from matsmith.cli.options import progress_bar
from matsmith.contract.progress import Progress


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
