"""Reads the labels that a command was given, and matches them to a store's videos."""

from collections.abc import Sequence
from dataclasses import dataclass

from vad.errors import InputError
from vad.labels.normal_footage import in_normal_folders
from vad.labels.reading import check_both_kinds, read_labels
from vad.labels.records import Labels, VideoRef
from vad.labels.regions import Regions, labels_from_masks, read_boxes, read_masks
from vad.store.ledger import Ledger
from vad.store.records import VideoRecord
from vad.store.store import Store


@dataclass(frozen=True)
class LabelRequest:
    """The options of `train` and `evaluate` that say where the labels are."""

    files: Sequence[str] = ()  # With none, the labels are the class folders.
    normal: Sequence[str] = ()
    skip_unknown: bool = False
    boxes: str | None = None
    masks: str | None = None

    def read(self, store: Store, ledger: Ledger, encoders: Sequence[str] = ()) -> Labels:
        """The labels, which must hold both incidents and normal footage.

        A pruned video is still usable if it has vectors under every key in `encoders`.
        """
        videos = _videos(store, ledger, encoders)
        if self.boxes and not self.files:
            raise InputError("--boxes: needs --labels too, which say what is normal")
        if self.masks and not self.files:
            labels = labels_from_masks(self.regions(store, ledger), videos, self.masks)
        else:
            labels = read_labels(self.files, videos, self.normal, self.skip_unknown)
        check_both_kinds(_usable(labels))
        return labels

    def read_normal(self, store: Store, ledger: Ledger) -> Labels:
        """The labels for a detector that learns from normal footage alone."""
        videos = _videos(store, ledger)
        if not self.files:
            return _usable(in_normal_folders(videos, self.normal))
        return _usable(read_labels(self.files, videos, self.normal, self.skip_unknown))

    def regions(self, store: Store, ledger: Ledger) -> Regions:
        if self.boxes and self.masks:
            raise InputError("give --boxes or --masks, not both")
        if self.masks:
            return read_masks(self.masks, _videos(store, ledger), self.skip_unknown)
        if self.boxes:
            return read_boxes(self.boxes, _videos(store, ledger), self.skip_unknown)
        return {}


def nameable_records(store: Store, ledger: Ledger) -> list[VideoRecord]:
    """The videos that a label can mean: those whose footage is at its path now."""
    if not (named := [record for record in ledger if record.is_wanted and not record.is_replaced]):
        raise InputError(f"{store.root}: holds no videos; run `vad extract` first")
    return named


def _videos(store: Store, ledger: Ledger, encoders: Sequence[str] = ()) -> list[VideoRef]:
    return [video_of(record, encoders) for record in nameable_records(store, ledger)]


def _usable(labels: Labels) -> Labels:
    if not labels.videos:
        raise InputError(f"{labels.origin}: no labelled video can be used. {labels.notes[-1]}")
    return labels


def video_of(record: VideoRecord, encoders: Sequence[str]) -> VideoRef:
    identity = record.video_id, record.path, record.file.uri, record.content or record.video_id
    if record.status == "unreadable":
        return VideoRef(*identity, problem=f"unreadable: {record.error}")
    if record.pruned and not (encoders and all(map(record.has_finished, encoders))):
        return VideoRef(*identity, problem="its pictures were pruned")
    if not (reading := record.reading):
        return VideoRef(*identity, problem="its extraction is not finished")
    seen_s = max(reading.watched_s, 1e-6)
    size = next(filter(None, (chunk.picture_size for chunk in reading.in_order)), None)
    return VideoRef(*identity, reading.duration_s, reading.frame_count / seen_s, size=size)
