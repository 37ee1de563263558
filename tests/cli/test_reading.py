import csv
import io
import json

import pytest

import vad
from tests.support.scenes import clip, save
from vad.cli.main import main

SLY = "=cmd[bold]\x1b[2J"


@pytest.fixture(scope="module")
def store(tiny, tmp_path_factory):
    """With a threshold so low that all motion is an event."""
    folder = tmp_path_factory.mktemp("cli")
    clip(folder / "source/gate/1.mp4", 330, [(n, n + 1) for n in range(2, 330, 6)])
    clip(folder / "source" / SLY / "1.mp4", 2, [(0, 2)])
    save(folder / "source/gate/2.mp4", b"")
    save(folder / "source/gate/notes.txt", b"")
    settings = {"events.threshold": 0.005, "events.merge_gap_s": 0, "events.pad_s": 0}
    vad.scan(folder / "source", folder / "store", recipe=tiny, settings=settings)
    return folder / "store"


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run


def test_events_shows_the_top_50_and_says_how_many_remain(cli, store):
    scores = vad.events(store).score
    assert scores.is_monotonic_decreasing
    lines = cli("events", store)[1].splitlines()
    assert len(lines) == 52
    assert lines[-1].startswith(f"{len(scores) - 50} more events")


def test_events_filters_by_camera_label_and_score(cli, store):
    def found(*filters):
        return json.loads(cli("events", store, "--format=json", "--limit=0", *filters)[1])

    everything = found()
    assert len(found("--camera", "GATE")) == len(everything) - 1
    assert found("--label", "arson") == [e for e in everything if e["label"] == "Arson"]
    assert found("--label", "unusual") == [e for e in everything if e["label"] == "unusual"]
    assert found("--min-score", 0.9) == []


def test_status_lists_coverage_and_problem_files(cli, store):
    text = cli("status", store)[1]
    assert "gate/2.mp4: unreadable: the file is empty" in text
    assert "gate/notes.txt: skipped: not video" in text
    gate = json.loads(cli("status", store, "--format=json")[1])["cameras"][1]
    assert (gate["ok"], gate["unreadable"], round(gate["hours"] * 3600)) == (1, 1, 330)


def test_a_name_stays_text_on_the_screen_and_in_a_spreadsheet(cli, store):
    assert "=cmd[bold]\\x1b[2J" in cli("events", store, "--camera", SLY)[1]
    (row,) = csv.DictReader(io.StringIO(cli("events", store, "--camera", SLY, "--format=csv")[1]))
    assert row["camera"] == f"'{SLY}"


@pytest.mark.parametrize("form", ["table", "csv", "json"])
@pytest.mark.parametrize("table", ["videos", "frames", "motion", "features", "timelines", "events"])
def test_every_table_prints_in_every_format(cli, store, table, form):
    code, text, _ = cli("query", store, f"FROM {table} LIMIT 1", "--format", form)
    assert (code, "video_id" in text) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["events", "{store}", "--camera", "gaet"], "did you mean 'gate'?"),
        (["events", "{store}", "--label", "Flood"], "no label named 'Flood'"),
        (["events", "{store}", "--recipe", "x"], "it has tiny"),
        (["events", "{store}/.."], "no store here"),
        (["query", "{store}", "FROM nothing"], "The tables are videos"),
        (["scan", "{store}/../typo", "{store}"], "no such file or folder"),
        (["scan", "{store}/../source", "{store}/../source"], "holds other files"),
        (["scan", "{store}/../source", "{store}", "--set", "x=1"], "x: no such key"),
        (["scan", "{store}/../source", "{store}", "--recipe", "x"], "built in: bilstm, default"),
        (["scan", "https://127.0.0.1/a.mp4", "{store}"], "only paths and s3://"),
    ],
)
def test_a_mistake_gets_one_line_and_exit_code_2(cli, store, arguments, message):
    code, out, error = cli(*(argument.format(store=store) for argument in arguments))
    assert (code, out, error.count("\n")) == (2, "", 1)
    assert message in error


def test_a_printed_recipe_loads_as_the_same_recipe(cli, tmp_path):
    text = cli("recipe")[1]
    assert cli("recipe", save(tmp_path / "mine.yaml", text.encode()))[1] == text
