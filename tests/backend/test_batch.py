import os
import signal
import subprocess
import sys
import time

import cv2
import psutil
import pytest

from matsmith import MatsmithError, Recipe
from matsmith.batch.orders import read_orders
from matsmith.batch.running import Batch
from matsmith.contract.progress import ignore

PLAIN = [("red brick, old", 1), ("Straße", 2)]


def orders(tmp_path, text, name="a.csv", encoding="utf-8"):
    (tmp_path / name).write_text(text, encoding, newline="")
    return read_orders(tmp_path / name, Recipe("any", size=(64, 64)), 1)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('prompt,seed\n"red brick, old",1\nStraße,2', "utf-8"),
        ("My list;\r\n;\r\n Seed;PROMPT\r\n1;red brick, old\r\n;\r\n2; Straße \r\n", "utf-8-sig"),
        ("prompt\tseed\tnotes\rred brick, old\t1\rStraße\t2\tnice\r", "utf-16"),
        ('sep=,\nprompt,seed,\n"red brick,\nold",1,\nStraße,2,\nStraße,2,\n', "utf-8"),
    ],
)
def test_a_table_reads_as_a_spreadsheet_saves_it(tmp_path, text, encoding):
    found = orders(tmp_path, text, encoding=encoding)
    assert [(order.recipe.prompt, order.recipe.seed) for order in found] == PLAIN


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        ("prompt\nStraße\n", "cp1252", "not UTF-8"),
        ("sand,1\n", "utf-8", "column named prompt"),
        ("prompt,seed\nred brick, old,1\n", "utf-8", "line 2 has more cells"),
        ('prompt,seed\n"sand,1\nrock,2\n', "utf-8", "well-formed"),
        ("prompt\n", "utf-8", "from 1 to"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, text, encoding, cause):
    with pytest.raises(MatsmithError, match=cause):
        orders(tmp_path, text, encoding=encoding)


def test_a_failed_row_is_isolated_and_text_stays_text(tmp_path):
    text = f"prompt,seed\n<b>sand</b> ../,1\nrock,x\n{'brick ' * 90},1\nB sand B,1\n"
    found, said = orders(tmp_path, text), []
    batch = Batch(tmp_path / "out", "starter", "cpu", None)
    assert batch.run(found, ignore, said.append) == 2
    errors = [line for line in said if "does not know" not in line]
    assert "Line 3: The seed" in errors[0] and "Line 4: The prompt is" in errors[1]
    assert 'Line 2: This model does not know "b"' in said[0]
    assert len(list(tmp_path.glob("out/*/*.json"))) == 2
    page = (tmp_path / "out/index.html").read_text("utf-8")
    assert "&lt;b&gt;sand" in page and "<b>" not in page and "tokens long" in page
    assert Batch(tmp_path / "out", "other", "cpu", None).run(found[:1], ignore, said.append) == 1
    assert "holds another material" in said[-1]


def run(tmp_path, text):
    return Batch(tmp_path / "out", "starter", "cpu", None).run(
        orders(tmp_path, text), ignore, print
    )


@pytest.mark.parametrize("heading", ["negative prompt", "Negative_Prompt", "negative-prompt"])
def test_a_column_is_read_or_named(tmp_path, caplog, heading):
    (order,) = orders(tmp_path, f"prompt,quality,{heading},Colour\nsand,full,pebbles,red\n")
    assert order.recipe.negative == "pebbles"
    assert "not read: 'colour'" in caplog.text


def test_a_row_is_directed_as_a_spreadsheet_writes_it(tmp_path):
    rows = ["a;b;25%;;", "a;b;0,25;;", "a;b;;one.png;", "a;b;;two.png;", "a;b;half;;", "a;;;;6"]
    quarter, one, two, *bad = orders(tmp_path, "\n".join(["prompt;mix;amount;mask;rows", *rows]))
    assert quarter.recipe.parameters == {"other": "b", "amount": 0.25}
    assert len({quarter.folder, one.folder, two.folder}) == 3
    assert two.directions.mask == tmp_path / "two.png"
    assert [order.error for order in bad] == [
        "The amount must be a number, not 'half'.",
        "rows needs pattern.",
    ]


def test_a_second_batch_keeps_the_first_on_the_page(tmp_path):
    assert run(tmp_path, "prompt\nsand\n") == run(tmp_path, "prompt\nslate\n") == 0
    page = (tmp_path / "out/index.html").read_text("utf-8")
    assert [page.count(f"{name}_0/{name}_preview.png") for name in ("sand", "slate")] == [1, 1]


def test_a_missing_map_is_made_again_and_an_edited_one_stays(tmp_path):
    run(tmp_path, "prompt\nsand\n")
    normal, colour = (tmp_path / f"out/sand_0/sand_{role}.png" for role in ("normal", "basecolor"))
    before = normal.read_bytes()
    normal.unlink()
    colour.write_bytes(b"retouched")
    assert run(tmp_path, "prompt\nsand\n") == 0
    assert (normal.read_bytes(), colour.read_bytes()) == (before, b"retouched")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["index.html", "sand_0"]


def test_two_processes_killed_and_resumed_give_the_maps_of_one(tmp_path):
    count = int(os.environ.get("MATSMITH_BATCH_ROWS", "12"))
    subjects = ["brick wall", "oak planks", "gravel", "rusty metal", "grass"]
    text = "prompt,seed\n" + "".join(f"{subjects[n % 5]},{n}\n" for n in range(count))
    (file := tmp_path / "a.csv").write_text(text)
    Batch(tmp_path / "one", "starter", "cpu", None).run(
        read_orders(file, Recipe("any"), 1), ignore, pytest.fail
    )
    launch = "accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_ip 127.0.0.1"
    job = ["batch", file, "--model", "starter", "--device", "cpu", "--out", tmp_path / "two"]
    command = [sys.executable, "-m", *launch.split(), "-m", "matsmith", *job]
    with psutil.Popen(command) as first:
        while len(list(tmp_path.glob("two/[!.]*/*.json"))) < count // 3:
            assert first.poll() is None
            time.sleep(0.02)
        for process in [*first.children(recursive=True), first]:
            process.send_signal(signal.SIGKILL)
    made = {file: file.stat().st_mtime_ns for file in tmp_path.glob("two/[!.]*/*.json")}
    assert len(made) < count
    subprocess.run(command, check=True)
    assert made == {file: file.stat().st_mtime_ns for file in made}
    assert (tmp_path / "two/index.html").read_bytes() == (tmp_path / "one/index.html").read_bytes()
    pairs = [
        [cv2.imread(str(tmp_path / run / file.parent.name / file.name)) for run in ("one", "two")]
        for file in tmp_path.glob("one/*/*.png")
    ]
    worst = max(cv2.absdiff(*pair).max() for pair in pairs)
    print(f"{count} prompts: {worst} levels apart at most")
    assert len(pairs) == 6 * count and worst <= 1
