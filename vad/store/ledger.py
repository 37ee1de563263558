"""The record of finished work. A crash or a second run can only cause work to be done again."""

from pydantic import TypeAdapter

from vad.store import paths
from vad.store.journal import Journal
from vad.store.records import VideoRecord


class Ledger(Journal[VideoRecord]):
    folder = paths.LEDGER
    adapter = TypeAdapter(VideoRecord)
    key_field = "video_id"
