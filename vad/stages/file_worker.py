"""A worker's side of the tasks that look at a whole file before it is decoded."""

from contextlib import suppress
from functools import partial

from vad.errors import UnreadableVideo, VadError
from vad.stages import source
from vad.stages.decode import Decode
from vad.stages.tasks import (
    FileTask,
    FirstView,
    Opened,
    PermanentFailure,
    RetryableFailure,
    Surveyed,
)
from vad.video.decoder_process import thread_decoder


def open_file(task: FileTask) -> Opened | PermanentFailure | RetryableFailure:
    """Read a file's header."""
    try:
        content, found = thread_decoder().run(partial(source.peek, task.file, task.fps))
    except UnreadableVideo as error:
        return PermanentFailure(task.video_id, str(error))
    except VadError as error:
        return RetryableFailure(task.video_id, str(error))
    if isinstance(found, str):
        return PermanentFailure(task.video_id, found, content)
    return Opened(task.video_id, found, content)


def read_first_view(task: FileTask) -> FirstView:
    """The signature of a file's first picture. Any fault is left for decoding to report."""
    with suppress(VadError):
        view = thread_decoder().run(partial(source.first_view, task.file, task.fps))
        return FirstView(task.video_id, view)
    return FirstView(task.video_id, None)


def survey_file(decode: Decode, task: FileTask) -> Surveyed | PermanentFailure | RetryableFailure:
    """Plan a long file's chunks."""
    margin_s = decode.sampler.differencing.margin_s
    survey = partial(source.survey, task.file, decode.cut_every_s, margin_s, task.fps)
    try:
        return Surveyed(task.video_id, *thread_decoder().run(survey))
    except UnreadableVideo as error:
        return PermanentFailure(task.video_id, str(error))
    except VadError as error:
        return RetryableFailure(task.video_id, str(error))
