import sys
import time
from functools import partial
from pathlib import Path
from subprocess import PIPE

import psutil
import pytest

from tests.support import faulty_tasks
from tests.support.scenes import clip
from vad.errors import UnreadableVideo
from vad.stages.decoder_process import DecoderProcess
from vad.storage.local import LocalStorage


@pytest.fixture
def decoder():
    decoder = DecoderProcess(patience_s=2)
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


def test_one_chance_death_condemns_no_file(decoder, tmp_path):
    assert decoder.run(partial(faulty_tasks.crash_once, tmp_path / "marker")) == "done"


def test_a_hang_is_ended(decoder, info):
    for task in (partial(faulty_tasks.hang, info), faulty_tasks.hang_holding_the_interpreter):
        with pytest.raises(UnreadableVideo, match="hangs the decoder"):
            decoder.run(task)


def test_slow_progress_is_no_hang(decoder, info):
    assert decoder.run(partial(faulty_tasks.plod, info)) == "done"


def test_suspending_the_machine_is_no_hang(info):
    text = f"""
from functools import partial
from tests.support import faulty_tasks
from vad.stages.decoder_process import DecoderProcess
from vad.storage.base import FileInfo
decoder = DecoderProcess(patience_s=2)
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
