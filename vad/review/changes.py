"""The before and after pictures of a lasting change."""

from itertools import islice

import numpy as np

from vad.motion.grid import Box
from vad.parts import part_named
from vad.results.changes import stored_changes
from vad.review.media.clips import bgr_to_jpeg
from vad.review.media.decoder import draw_box
from vad.samplers.base import Sampler
from vad.store import paths, rows
from vad.store.ledger import Ledger
from vad.store.outputs import files_of
from vad.store.records import VideoRecord
from vad.store.store import Store
from vad.store.tables import FRAMES

SAME_TIME_S = 1e-3


def before_and_after(
    store: Store, ledger: Ledger, recipe: str, zone: str | None, video_id: str, peak_s: float
) -> tuple[bytes, bytes] | None:
    """The two JPEGs of the change behind an event, each with the change's box drawn on it.

    The result is None if the event is no change, or if either picture has been pruned.
    """
    record = ledger.get(video_id)
    if not record:
        return None
    for row in stored_changes(store, record, recipe):
        if row["zone"] == zone and abs(row["peak_s"] - peak_s) < SAME_TIME_S:
            earlier = ledger.get(row["before_video_id"] or "")
            key, box = record.scorings[recipe].sampler or "", tuple(row["box"].values())
            before = earlier and boxed_picture(store, earlier, key, row["before_s"], box)
            after = boxed_picture(store, record, key, row["after_s"], box)
            return (before, after) if before and after else None
    return None


def boxed_picture(
    store: Store, record: VideoRecord, pass_key: str, time_s: float, box: Box
) -> bytes | None:
    """The frame that a decoding pass stored at that time, with a box on it. None if it is gone."""
    if not (extraction := record.extractions.get(pass_key)):
        return None
    index = max(0, sum(chunk.start_s <= time_s for chunk in extraction.plan.chunks) - 1)
    if not (path := files_of(record, FRAMES, pass_key).get(index)) or not store.has(path):
        return None
    times_s = store.read_columns(path, ["time_s"])["time_s"].to_numpy()
    if not len(matches := np.flatnonzero(np.abs(times_s - time_s) < SAME_TIME_S)):
        return None
    row = int(matches[0])
    if jpeg := store.read_cells(path, "jpeg", [row])[0]:
        return draw_box(jpeg, box)
    if len(times_s) < extraction.chunks[index].kept_frames:
        return None  # A packet of video cannot be decoded without those before it.
    packets = rows.stored_pictures(store.read_table(path))
    picture = next(islice(saved_sampler(store, pass_key).pictures(packets), row, None))
    return draw_box(bgr_to_jpeg(picture[..., ::-1]), box)


def saved_sampler(store: Store, pass_key: str) -> Sampler:
    """The sampler that made the frames of a decoding pass."""
    settings = store.read_json(f"{paths.SAMPLERS}/{pass_key}.json")["settings"]
    options = {
        key.removeprefix("sampler."): value
        for key, value in settings.items()
        if key.startswith("sampler.")
    }
    sampler = part_named("sampler", options["name"]).model_validate(options)
    assert isinstance(sampler, Sampler)
    return sampler
