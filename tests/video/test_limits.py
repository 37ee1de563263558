"""Files past a limit are refused before they cost time or memory."""

import re
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

from tests.support.faulty_tasks import process_id
from tests.support.scenes import H264, crossing, encode, save
from vad.errors import InputError
from vad.fs import storage_for
from vad.fs.image_folder import ImageFolder
from vad.recipe import load_recipe
from vad.stages.chunk_worker import decode_chunk
from vad.stages.file_worker import open_file
from vad.stages.graph import Graph, make_job
from vad.stages.tasks import ChunkTask, FileTask, Opened
from vad.store.store import Store
from vad.video.decoder_process import thread_decoder
from vad.video.spans import Chunk

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads memory from /proc")

SIDE = 10_048


def huge_jpegs():
    """Small JPEGs whose headers claim a huge picture."""
    data = bytearray(encode(crossing(1), "mjpeg", "mjpeg", {}, pix_fmt="yuvj420p"))
    at = -1
    while (at := data.find(b"\xff\xc0\x00\x11", at + 1)) >= 0:
        data[at + 5 : at + 9] = struct.pack(">HH", SIDE, SIDE)
    return bytes(data)


def huge_png():
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", SIDE, SIDE, 1, 0, 0, 0, 0)
    rows = zlib.compress(bytes((SIDE // 8 + 1) * SIDE))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )


def huge_h264(form):
    picture = np.zeros((SIDE, SIDE, 3), np.uint8)
    return encode([picture], form, options={"preset": "ultrafast", "threads": "1"})


def refusal(file, tmp_path):
    thread_decoder().close()
    work, recipe = FileTask("0", file, None), load_recipe()
    if not isinstance(opened := open_file(work), Opened):
        return opened.cause
    job = make_job(Store.open(str(tmp_path / "store"), may_be_new=True), recipe)
    return decode_chunk(job, Graph(recipe), ChunkTask(work, 0, Chunk(), 1.0)).record.coverage.damage


def decoder_peak_mb():
    status = Path(f"/proc/{thread_decoder().run(process_id)}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000


FILES = {
    "huge.mp4": (lambda: huge_h264("mp4"), "100 megapixels"),
    "huge.h264": (lambda: huge_h264("h264"), "100 megapixels"),
    "huge.mjpeg": (huge_jpegs, "damaged"),  # The decoder refuses each picture, and says no more.
    "frantic.mp4": (
        lambda: encode(crossing(1, (), (32, 32), 13_000), options=H264, fps=13_000),
        "1,000 frames a second",
    ),
    "endless.mkv": (lambda: encode(crossing(4, fps=1), "matroska", fps=1 / 2**20), "31 days"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_video_past_a_limit_is_refused_in_little_memory(name, tmp_path):
    build, cause = FILES[name]
    path = str(save(tmp_path / name, build()))
    assert cause in refusal(storage_for(path).stat(path), tmp_path)
    assert decoder_peak_mb() < 350


def test_so_is_a_folder_of_huge_pictures(tmp_path):
    paths = [str(save(tmp_path / f"door/{number}.png", huge_png())) for number in range(8)]
    folder = ImageFolder.among(str(tmp_path / "door"), map(storage_for("").stat, paths))
    assert "100 megapixels" in refusal(folder.info, tmp_path) and decoder_peak_mb() < 350


def test_a_small_recipe_that_unfolds_into_a_huge_one_is_refused(tmp_path):
    lines = ["a0: &a0 [x, x, x, x, x, x, x, x, x, x]"]
    lines += [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 12)]
    text = "detector:\n  " + "\n  ".join(lines) + "\nstep_s: *a11"
    with pytest.raises(InputError, match="its aliases unfold"):
        load_recipe(save(tmp_path / "bomb.yaml", text.encode()))
