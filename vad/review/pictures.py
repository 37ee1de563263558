"""The stored pictures that show what an item is about, besides the frame at its peak."""

from contextlib import suppress

import numpy as np

from vad.review.changes import SAME_TIME_S, before_and_after
from vad.review.index import ReviewIndex
from vad.review.item import ReviewItem
from vad.review.tracks import track_of
from vad.store.outputs import chunk_files, keyed_tables
from vad.store.records import VideoRecord
from vad.store.store import Store
from vad.store.tables import CROPS

PICTURE_NAMES = ("crop", "before", "after")


def pictures_of(index: ReviewIndex, item: ReviewItem) -> dict[str, bytes]:
    """A visit's best crop, or the scene before and after a change, as JPEGs by `PICTURE_NAMES`.

    A picture that has been pruned is left out.
    """
    if item.track_id:
        crop = crop_of(index, item.track_id, item.video_id)
        return {"crop": crop} if crop else {}
    if item.zone:
        for recipe in item.record.scorings:
            place = item.zone, item.video_id, item.peak_s
            if pair := before_and_after(index.store, index.ledger, recipe, *place):
                return {"before": pair[0], "after": pair[1]}
    return {}


def crop_of(index: ReviewIndex, track_id: str, video_id: str) -> bytes | None:
    """The best crop of a track that appears in this video, or None if it has none."""
    if not (found := track_of(index, track_id, video_id)):
        return None
    file, track = found
    if not track["tracklet_id"] or track["video_id"] not in file.timeline.by_video:
        return None
    record = file.timeline.record(track["video_id"])
    return _stored_crop(index.store, record, track["tracklet_id"], track["best_s"])


def _stored_crop(
    store: Store, record: VideoRecord, tracklet_id: str, time_s: float
) -> bytes | None:
    for pass_key, extraction in record.extractions.items():
        chunk = max(0, sum(chunk.start_s <= time_s for chunk in extraction.plan.chunks) - 1)
        for table, key in keyed_tables(pass_key, extraction):
            if table != CROPS.name:
                continue
            if not (path := chunk_files(record.video_id, extraction, table, key).get(chunk)):
                continue
            with suppress(FileNotFoundError):  # Pruned.
                crops = store.read_columns(path, ["tracklet_id", "time_s"])
                # Another recipe may give the same id to another tracklet.
                is_then = np.abs(crops["time_s"].to_numpy() - time_s) < SAME_TIME_S
                is_its = is_then & (crops["tracklet_id"].to_numpy() == tracklet_id)
                if rows := np.flatnonzero(is_its).tolist():
                    return store.read_cells(path, "jpeg", rows[:1])[0]
    return None
