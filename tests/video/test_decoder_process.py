import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from subprocess import PIPE

import psutil
import pytest

from tests.support import faulty_tasks
from tests.support.scenes import clip
from vad.errors import UnreadableVideo, VadError
from vad.fs.local import LocalStorage
from vad.video.decoder_process import DecoderBug, DecoderProcess


@pytest.fixture
def decoder():
    decoder = DecoderProcess()
    yield decoder
    decoder.close()


@pytest.fixture
def info(tmp_path):
    return LocalStorage().stat(str(clip(tmp_path / "a.mp4")))


def test_a_crash_is_the_files_fault_and_the_next_file_is_read(decoder):
    first = decoder.run(faulty_tasks.process_id)
    assert decoder.run(faulty_tasks.process_id) == first
    with pytest.raises(UnreadableVideo, match=r"crashes the decoder.*Segmentation"):
        decoder.run(faulty_tasks.crash)
    assert decoder.run(faulty_tasks.process_id) != first


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (faulty_tasks.pass_an_unknown_argument, "in pass_an_unknown_argument.*TypeError"),
        (faulty_tasks.misuse_an_encoder, "in misuse_an_encoder.*av.error"),
        (faulty_tasks.fail_in_a_thread, "ZeroDivisionError"),
        (faulty_tasks.return_what_cannot_be_pickled, "cannot pickle"),
        (faulty_tasks.return_what_cannot_be_unpickled, "no number"),
        (faulty_tasks.CannotBeUnpickled(), "no number"),
        (faulty_tasks.leave, "in leave.*SystemExit"),
        (faulty_tasks.leave_without_a_word, "exit code 1"),
    ],
)
def test_our_own_error_comes_with_its_traceback_and_blames_no_file(task, message, decoder):
    with pytest.raises(DecoderBug, match=f"(?s){message}") as bug:
        decoder.run(task)
    assert not isinstance(bug.value, VadError)


def test_a_broken_install_comes_with_its_traceback(decoder, tmp_path, monkeypatch):
    (tmp_path / "av.py").write_text("raise ImportError('libavcodec is missing')")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        with pytest.raises(DecoderBug, match="libavcodec is missing"):
            decoder.run(faulty_tasks.process_id)
    assert decoder.run(faulty_tasks.process_id)


def test_one_chance_death_condemns_no_file(decoder, tmp_path):
    assert decoder.run(partial(faulty_tasks.crash_once, tmp_path / "marker")) == "done"


def test_a_hang_is_ended(info):
    with closing(DecoderProcess(timeout_s=0.5)) as decoder:
        for task in (partial(faulty_tasks.hang, info), faulty_tasks.hang_holding_the_interpreter):
            with pytest.raises(UnreadableVideo, match="hangs the decoder"):
                decoder.run(task)


def test_slow_progress_is_no_hang(info):
    with closing(DecoderProcess(timeout_s=2)) as decoder:
        assert decoder.run(partial(faulty_tasks.plod, info)) == "done"


def test_suspending_the_machine_is_no_hang(info):
    text = f"""
from functools import partial
from tests.support import faulty_tasks
from vad.video.decoder_process import DecoderProcess
from vad.fs.base import FileInfo
decoder = DecoderProcess(timeout_s=2)
print(decoder.run(faulty_tasks.process_id), flush=True)
print(decoder.run(partial(faulty_tasks.plod, {info!r})))"""
    root = Path(__file__).parents[2]
    with psutil.Popen([sys.executable, "-c", text], stdout=PIPE, text=True, cwd=root) as parent:
        both = [parent, psutil.Process(int(parent.stdout.readline()))]
        time.sleep(1)
        for process in both:
            process.suspend()
        time.sleep(4)
        for process in both:
            process.resume()
        assert parent.stdout.read() == "done\n"
