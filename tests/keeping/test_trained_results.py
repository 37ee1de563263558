"""Trained models hide no event and lose no result."""

import pytest

import vad
from tests.support.archive import footage
from vad.cli.main import main


@pytest.fixture
def marked(site):
    """Two views, each with two events, of which the street's are marked false."""
    for seed, camera in enumerate(["lobby", "street"]):
        site.write(f"{camera}/20260314_220000.mp4", footage(40, ((4, 7), (24, 27)), seed=seed))
    site.scan()
    for event in site.events().itertuples():
        vad.mark(site.store, event.event_id, "real" if event.camera == "lobby" else "false")
    vad.train(site.store, recipe="probe")
    return site


def test_a_retrained_model_shows_its_old_results_until_it_has_scored_again(marked, capsys):
    marked.write("lobby/20260315_220000.mp4")
    vad.scan(marked.source, marked.store, model="probe")
    before = marked.events(model="probe")
    vad.mark(marked.store, before.event_id[0], "false")
    vad.train(marked.store, recipe="probe", overwrite=True)
    assert marked.events(model="probe").score.equals(before.score) and len(before) == 5
    with pytest.raises(SystemExit):
        main(["events", str(marked.store)])
    assert "Scored with earlier settings: 3 videos" in capsys.readouterr().out
    assert vad.scan(marked.source, marked.store, model="probe").scored_videos == 3
    assert not marked.events(model="probe").score.equals(before.score)


@pytest.mark.parametrize("sensitivity", [0.3, 0.7, 0.9, 0.99])
def test_verdicts_only_reorder_at_any_sensitivity(marked, sensitivity):
    marked.cameras, settings = "cameras: {}", {"sensitivity": sensitivity}
    marked.score(settings)
    vad.score(marked.store, model="probe", settings=settings)
    steps = "SELECT label = 'normal' FROM timelines WHERE recipe = '{}' ORDER BY video_id, start_s"
    assert marked.query(steps.format("probe")).equals(marked.query(steps.format("default")))


def test_an_ensemble_applies_an_alert_once(marked):
    vad.train(marked.store, recipe="probe", name="twin")
    vad.score(marked.store, model=["probe", "twin"])
    one, both = (marked.events(recipe=name) for name in ("probe", "probe-and-twin"))
    assert list(both.score) == pytest.approx(list(one.score)) and len(one) == 4
    assert list(both.reason) == list(one.reason)
