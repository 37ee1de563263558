import logging

import pytest

from vad.cli.main import main, run_as_job
from vad.cli.verbose import show_log


@pytest.fixture(autouse=True)
def log(monkeypatch):
    monkeypatch.setattr(log := logging.getLogger("vad"), "handlers", [])
    yield log
    log.setLevel(logging.NOTSET)


@pytest.mark.parametrize(
    ("words", "tracebacks"),
    [
        ("status absent", 0),
        ("--verbose status absent", 1),
        ("status absent --verbose", 1),
        ("--verbose status --verbose absent", 1),
    ],
)
def test_verbose_is_taken_anywhere_and_adds_the_traceback(words, tracebacks, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(words.split())
    lines = capsys.readouterr().err.splitlines()
    assert lines[-1].startswith("vad: absent: no store here")
    assert lines.count("Traceback (most recent call last):") == tracebacks


def test_a_job_takes_verbose(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["jobs/score.py", "absent", "--verbose"])
    with pytest.raises(SystemExit, match="2"):
        run_as_job("score")
    assert "Traceback" in capsys.readouterr().err


@pytest.mark.parametrize(
    "quoted",
    [
        "rtsp://admin:hunter2hunter2@gate:554/live",
        "rtsp://admin:a b/c@hunter2hunter2@gate:554/live",
        "http://gate:554/video.cgi?user=admin&pwd=hunter2hunter2",
        "RTSP://gate:554/user=admin_password=hunter2hunter2_channel=1",
        "gate:554 refused the header b'key-of-the-bucket\\n'",
    ],
)
def test_no_secret_reaches_the_log_in_another_librarys_error(quoted, log, capsys, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "key-of-the-bucket\n")
    show_log(True)
    log.debug("It failed", exc_info=OSError(quoted))
    shown = capsys.readouterr().err
    assert "gate:554" in shown and "hunter2" not in shown and "key-of" not in shown
