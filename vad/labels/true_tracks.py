"""Checks true tracks against their videos, and sorts them by the kind of object."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vad.errors import InputError
from vad.labels.records import TrackAnnotations, TrackRow, VideoRef
from vad.labels.regions import FRAME_SLACK, LARGEST_SHARE
from vad.labels.track_boxes import TrackBoxes
from vad.labels.track_files import read_track_files
from vad.objects.labels import PERSON
from vad.objects.networks.classes import label_of

LEAST_SPARSE_FRAMES = 5  # So many evenly spaced frames show that those between were skipped.
SHORT_SHARE = 0.9  # Tracks that end before this share of their video get a note.


@dataclass(frozen=True)
class TrueTracks:
    """The true tracks of one kind of object in one video, in shares of the frame."""

    video: VideoRef
    label: str
    boxes: TrackBoxes  # All of them, even those outside `frames`.
    is_ignored: np.ndarray
    frames: range  # Those to measure, from 0.

    @property
    def fps(self) -> float:
        """How many of the measured frames make a second."""
        return self.video.fps / self.frames.step


@dataclass(frozen=True)
class TrackRequest:
    """The options of `evaluate` that say which true tracks to measure against."""

    locations: Sequence[str]
    labels: Sequence[str] = ()  # With none, every kind that the files have.
    frames: range | None = None
    skip_unknown: bool = False

    def read(self, videos: Sequence[VideoRef], notes: list[str]) -> list[TrueTracks]:
        """The tracks of each video and kind of object. Remarks are added to `notes`."""
        found = [
            tracks
            for video, uri, file in read_track_files(
                self.locations, videos, self.skip_unknown, notes
            )
            for tracks in self._tracks_of(video, uri, file, notes)
        ]
        present = {tracks.label for tracks in found if not tracks.is_ignored.all()}
        absent = [label for label in self.labels if label not in present]
        if absent or not present:
            kind = f"{absent[0]} " if absent else ""
            problem = f"{', '.join(self.locations)}: has no {kind}tracks that can be measured."
            raise InputError(" ".join([problem, *notes[:3]]))
        return [tracks for tracks in found if tracks.label in present]

    def _tracks_of(
        self, video: VideoRef, origin: str, file: TrackAnnotations, notes: list[str]
    ) -> list[TrueTracks]:
        boxes = _checked_boxes(file, video)
        frames = self._measured_frames(video, origin, file, boxes, notes)
        labels = self._labels_by_class(origin, file, notes)
        row_labels = np.array([labels[row.class_name] or "" for row in file.rows], str)
        is_ignored = np.array([row.is_ignored for row in file.rows], bool)
        return [
            TrueTracks(
                video,
                label,
                boxes.where(row_labels == label),
                is_ignored[row_labels == label],
                frames,
            )
            for label in sorted(set(filter(None, labels.values())))
            if label in self.labels or not self.labels
        ]

    def _labels_by_class(
        self, origin: str, file: TrackAnnotations, notes: list[str]
    ) -> dict[str | None, str | None]:
        used = {row.class_name for row in file.rows}
        if None in used:
            if len(self.labels) > 1:
                raise InputError(
                    f"{origin}: names no classes; say which it holds with one --object"
                )
            label = self.labels[0] if self.labels else PERSON
            if label != PERSON:
                notes.append(
                    f"{origin} names no classes, so each of its tracks is taken as {label}."
                )
            return {None: label}
        labels = {name: label_of(name or "") for name in {*used, *file.class_names}}
        if unknown := sorted(name for name in used if name and not labels[name]):
            notes.append(f"Left out: {', '.join(unknown)} in {origin}: no known kind of object.")
        return labels

    def _measured_frames(
        self,
        video: VideoRef,
        origin: str,
        file: TrackAnnotations,
        boxes: TrackBoxes,
        notes: list[str],
    ) -> range:
        frames, marked = file.frames or range(video.frame_count), np.unique(boxes.frames).tolist()
        if frames[-1] >= video.frame_count + FRAME_SLACK:
            raise _past_the_end(f"{origin}, frame {frames[-1]}", video)
        if not file.frames and marked:
            if len(marked) >= LEAST_SPARSE_FRAMES and (step := np.gcd.reduce(np.diff(marked))) > 1:
                frames = range(marked[0] % step, frames.stop, step)
                notes.append(f"{origin} has boxes in one frame of {step}; only those are measured.")
            if not self.frames and marked[-1] + frames.step < SHORT_SHARE * frames.stop:
                notes.append(
                    f"{origin} ends at frame {marked[-1] + 1:,} of {frames.stop:,}, and the rest "
                    "counts as empty; --frames leaves it out."
                )
        limits = self.frames or range(video.frame_count)
        skipped = len(range(frames.start, limits.start, frames.step))
        frames = range(frames.start, min(frames.stop, limits.stop, video.frame_count), frames.step)
        if not frames[skipped:]:
            raise InputError(f"--frames: {origin} covers none of them in {video.path}")
        return frames[skipped:]


def parse_frames(text: str | None) -> range | None:
    """The frames, from 0, that a value of --frames names."""
    if text is None:
        return None
    ends = re.fullmatch(r"\s*(\d{1,12})\s*(?:-|\u2013|:|\.\.|to)\s*(\d{1,12})\s*", str(text))
    if not ends or not 1 <= int(ends[1]) <= int(ends[2]):
        raise InputError(f"--frames {text}: give a first and a last frame from 1, as in 1-400")
    return range(int(ends[1]) - 1, int(ends[2]))


def _checked_boxes(file: TrackAnnotations, video: VideoRef) -> TrackBoxes:
    """The file's boxes as shares of the frame, cut off at its edges as found ones are."""
    are_pixels = any(max(row.box) > LARGEST_SHARE for row in file.rows)
    size = (file.size or video.size) if are_pixels else (1, 1)
    if not size:
        raise InputError(f"{file.rows[0].where}: the size of {video.path} is not known")
    seen = dict[tuple[int, str, str | None], TrackRow]()
    for row in file.rows:
        _check_row(row, video, size)
        if seen.setdefault((row.frame, row.track_id, row.class_name), row) is not row:
            raise InputError(f"{row.where}: id {row.track_id} already has a box in this frame")
    corners = np.reshape([row.box for row in file.rows], (-1, 4)) / [*size, *size]
    frames = np.array([row.frame for row in file.rows], int)
    # Some datasets count the ids of each class apart.
    track_ids = np.array([f"{row.class_name} {row.track_id}" for row in file.rows], str)
    numbers = np.unique(track_ids, return_inverse=True)[1]
    return TrackBoxes.certain(frames, numbers, corners.clip(0, 1))


def _check_row(row: TrackRow, video: VideoRef, size: tuple[float, float]) -> None:
    (left, top, right, bottom), (width, height) = row.box, size
    if row.frame >= video.frame_count + FRAME_SLACK:
        raise _past_the_end(row.where, video)
    if row.is_ignored:
        return
    if right <= left or bottom <= top:
        raise InputError(f"{row.where}: the box has no area")
    if left > width or top > height or right < 0 or bottom < 0:
        raise InputError(
            f"{row.where}: the box lies outside the picture of {video.path}, of {width:g} by "
            f"{height:g}; was it drawn on a copy of another size?"
        )


def _past_the_end(where: str, video: VideoRef) -> InputError:
    return InputError(f"{where}: lies past the end of {video.path}, of {video.frame_count} frames")
