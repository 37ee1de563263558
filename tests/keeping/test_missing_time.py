"""Time with no frames is a gap, and never counts as watched."""

import io
from fractions import Fraction

import av
import pytest

import vad
from tests.support.scenes import H264, backdrop
from vad.cli.main import main


def bursts_at(starts_s, form):
    """Two seconds of frames at each of those times."""
    with av.open(sink := io.BytesIO(), "w", format=form) as container:
        stream = container.add_stream("libx264", 5, H264, width=160, height=120)
        for number in (5 * start_s + n for start_s in starts_s for n in range(10)):
            frame = av.VideoFrame.from_ndarray(backdrop(160, 120), "bgr24")
            frame.pts, frame.time_base = number, Fraction(1, 5)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return sink.getvalue()


@pytest.mark.parametrize(
    ("name", "form", "starts_s"),
    [
        ("20260214_220000.mkv", "matroska", [0, 30 * 86_400]),
        ("20260214_220000.mp4", "mp4", [0, 600, 86_400]),
        ("undated.mkv", "matroska", [0, 3600]),
    ],
)
def test_missing_time_is_a_gap_and_is_not_watched(site, name, form, starts_s, capsys):
    site.write(f"gate/{name}", bursts_at(starts_s, form))
    summary = site.scan(settings={"step_s": 10})
    watched = pytest.approx(2 * len(starts_s) / 3600, abs=1e-4)
    assert summary.hours == watched and summary.decoded_hours == watched
    assert "it has no frames for" in summary.problems[-1].cause
    (camera,) = vad.status(site.store).cameras
    assert (camera.hours, camera.gaps) == (watched, len(starts_s) - 1)
    assert camera.gap_hours == pytest.approx(starts_s[-1] / 3600, abs=0.01)
    with pytest.raises(SystemExit):
        main(["events", str(site.store)])
    assert "No events in 0.00 hours" in capsys.readouterr().out
