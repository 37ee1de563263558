"""Every way to list events gives the same ones."""

import json
from urllib.parse import urlencode

import pyarrow as pa
import pytest

import vad
from tests.support.browser import ask
from vad.archive.placement import Place
from vad.events.bursts import Burst
from vad.fs.base import FileInfo
from vad.results.duplicates import without_duplicates
from vad.store.records import Origin, Scoring, VideoRecord
from vad.store.schemas import EVENTS


def test_the_list_the_page_the_report_and_export_agree(store, events, tmp_path):
    vad.mark(store, theft := events["gate 00:07"], "real", label="Theft")
    everything = vad.events(store).set_index("event_id")
    assert everything.label[theft] == "Theft"
    others = set(everything.index) - {theft}
    cases = [
        ({"label": "theft"}, {theft}),
        ({"label": "unusual"}, others),
        ({"min_score": float(f"{everything.score.min():.8f}")}, {theft, *others}),
        ({"camera": "gate", "since": "2026-03-14 22:02"}, {events["gate 03:02"]}),
    ]
    with vad.review(store) as page:
        for wanted, expected in cases:
            assert set(vad.events(store, **wanted).event_id) == expected
            items = json.loads(ask(page.url, f"events?{urlencode(wanted)}")[1])["items"]
            assert {item["event_id"] for item in items} == expected
            vad.report(store, report := tmp_path / "report.html", **wanted)
            assert {each for each in everything.index if each in report.read_text()} == expected
    (row,) = vad.export(store, tmp_path / "out", label="theft").rows
    assert (row["event_id"], row["label"]) == (theft, "Theft")


@pytest.mark.parametrize(
    ("other", "burst_s", "listed"),
    [
        ({}, 12, ["thorough"]),
        ({}, 40, ["triage", "thorough"]),
        ({"skip_up_to_s": 4}, 12, ["triage", "thorough"]),
        ({"detector": {"name": "novelty"}}, 12, ["triage", "thorough"]),
    ],
    ids=["the same event", "another event", "both skip", "another detector"],
)
def test_a_recipe_that_skips_gives_way_to_one_that_saw_everything(other, burst_s, listed):
    recipe = {"detector": {"name": "fused"}, "models": [], "skip_up_to_s": 0}
    recipes = {"triage": recipe | {"skip_up_to_s": 10}, "thorough": recipe | other}
    record = VideoRecord("v", FileInfo("", 1, ""), Origin("", ""), "v.mp4", Place("", ""))
    burst = Burst(burst_s, burst_s + 2, burst_s, 0.9, "unusual", "", None, None)
    record.scorings["thorough"] = Scoring("", bursts=[burst])
    rows = [
        {"recipe": name, "spans": [{"video_id": "v", "start_s": start_s, "end_s": start_s + 5}]}
        for name, start_s in (("triage", 10), ("thorough", burst_s))
    ]
    rows = [row | {"kind": "anomaly", "objects": []} for row in rows]
    kept = without_duplicates(pa.Table.from_pylist(rows, EVENTS), recipes, {"v": record})
    assert kept["recipe"].to_pylist() == listed
