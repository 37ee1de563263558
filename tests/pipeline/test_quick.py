import pytest

import vad
from tests.support.scenes import clip, save
from vad.api.review import find
from vad.cli.output import Format
from vad.cli.summaries import print_summary


def test_quick_finds_what_lasts_and_says_what_it_did_not_look_at(tiny_model, tmp_path, capsys):
    """Keyframes are 4 s apart. The first box comes and goes between two."""
    source, store = clip(tmp_path / "site/a.mp4", 40, [(9, 11), (22, 26)]), tmp_path / "store"
    settings = {"encoder.model": tiny_model, "objects": False}
    alerts = save(tmp_path / "cameras.yaml", b"cameras: {'*': {zones: {all: {alert: always}}}}")
    summary = vad.scan(source, store, recipe="quick", settings=settings, cameras_file=alerts)
    assert (summary.longest_skip_s, summary.skipped_hours * 3600) == pytest.approx((4, 28))
    print_summary(summary, Format.table)
    assert "The longest stretch that it did not look at is 4 s" in capsys.readouterr().out
    (problem,) = vad.status(store).problems
    vad.report(store, report := tmp_path / "report.html")
    assert problem.cause == "1 video only skimmed: 28 s not looked at, up to 4 s at a time"
    assert f"{problem.cause}." in find(store, "fire", None, None, 5)[1].notes
    assert problem.cause in report.read_text().partition("<h2>")[0]

    full = vad.scan(source, store, settings=settings)
    assert full.decoded_hours == full.hours and not full.longest_skip_s
    assert not vad.status(store).problems
    vad.report(store, report, recipe="quick")
    assert problem.cause in report.read_text()
    assert set(vad.events(store).recipe) == {"default"} and len(vad.events(store, recipe="quick"))
    sql = "SELECT start_s, state FROM timelines WHERE recipe = '{}' ORDER BY start_s"
    quick, default = (vad.query(store, sql.format(name)).state for name in ("quick", "default"))
    assert set(quick[:20]) == {"skipped"} and "skipped" not in set(default)
    assert default[9] == "active" == quick[23] and list(quick[20:28]) == list(default[20:28])


def test_decoding_on_a_gpu_is_refused_where_there_is_none(tiny, shared_ray, tmp_path):
    source = clip(tmp_path / "site/a.mp4")
    with pytest.raises(vad.InputError, match="on_gpu: there is no GPU"):
        vad.scan(source, tmp_path / "store", recipe=tiny, settings=["on_gpu=decoding,differences"])
