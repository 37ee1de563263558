from functools import partial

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
