"""Where in the picture each incident is: masks, or a table of boxes."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import cv2
import numpy as np

from vad import wording
from vad.detectors.base import NORMAL, UNUSUAL
from vad.errors import InputError, first_line
from vad.fs import storage_for
from vad.fs.base import FileInfo
from vad.fs.image_folder import ImageFolder
from vad.labels.box_sheet import BoxRow, read_box_sheet
from vad.labels.reading import read_text
from vad.labels.records import LabelledSpan, LabelledVideo, LabelRow, Labels, VideoRef
from vad.labels.video_names import VideoNames
from vad.motion.grid import Box

DRAWN_SIZE = 360, 640  # Of the mask that stands for a frame's boxes.
FRAME_SLACK = 2  # By how many frames the annotations and the video may differ in length.
LARGEST_SHARE = 1.5  # A file with a larger coordinate than this is in pixels.


@dataclass(frozen=True)
class Region:
    """The anomalous part of one frame. With no boxes, the frame is known to be normal."""

    frame: int  # From 0.
    mask: np.ndarray
    boxes: list[Box]


Regions = dict[str, Callable[[], Iterator[Region]]]  # By video id. Each reads on demand.


def read_masks(location: str, videos: Sequence[VideoRef], skip_unknown: bool) -> Regions:
    """Read an .npz with an array for each video, or folders of pictures named VIDEO_gt."""
    storage = storage_for(location)
    uri, stacks = storage.resolve(location), dict[str, Callable[[], Sequence[np.ndarray]]]()
    if storage.stat(uri):
        try:
            archive = np.lib.npyio.NpzFile(io.BytesIO(storage.read(uri)))
        except zipfile.BadZipFile as error:
            raise InputError(f"{location}: masks are an .npz file, or a folder") from error
        stacks = {name: partial(_from_archive, archive, name, location) for name in archive}
    elif storage.children(uri):
        files = [f for f in storage.walk(uri, lambda _: True, False) if isinstance(f, FileInfo)]
        folders = defaultdict(list)
        for file in files:
            folders[file.uri.rpartition("/")[0]].append(file)
        for folder, its_files in folders.items():
            if not folder.lower().endswith(("_gt", "-gt")):
                continue
            if run := ImageFolder.among(folder, its_files):
                stacks[folder[:-3]] = partial(_from_pictures, run)
    if not stacks:
        raise InputError(f"{location}: no such file, or no folder of masks named VIDEO_gt in it")
    matched = _matched(list(stacks), videos, location, skip_unknown)
    return {
        v.video_id: partial(_of_masks, stacks[name], v, location) for name, v in matched.items()
    }


def read_boxes(location: str, videos: Sequence[VideoRef], skip_unknown: bool) -> Regions:
    rows = read_box_sheet(read_text(location, "boxes"), location)
    matched = _matched([row.video for row in rows], videos, location, skip_unknown)
    are_pixels = any(max(row.box) > LARGEST_SHARE for row in rows)
    frames: dict[str, dict[int, list[Box]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if video := matched.get(row.video):
            frames[video.video_id][_frame_of(row, video)].append(_shares(row, video, are_pixels))
    return {video_id: partial(_of_boxes, its) for video_id, its in frames.items()}


def labels_from_masks(regions: Regions, videos: Sequence[VideoRef], origin: str) -> Labels:
    """Labels in which an incident lasts for as long as the masks are not empty."""
    labelled = []
    for video in videos:
        if video.video_id in regions:
            spans = []
            marks = [(region.frame, bool(region.boxes)) for region in regions[video.video_id]()]
            for is_marked, run in groupby(marks, lambda mark: mark[1]):
                frames = [frame for frame, _ in run]
                end_s = min((frames[-1] + 1) / video.fps, video.duration_s)
                if is_marked:
                    spans.append(LabelledSpan(frames[0] / video.fps, end_s, UNUSUAL))
            labelled.append(LabelledVideo(video, UNUSUAL if spans else NORMAL, tuple(spans)))
    notes = []
    if others := len(videos) - len(labelled):
        notes.append(f"Left out: {wording.count(others, 'video')} with no mask.")
    return Labels(origin, sorted(labelled, key=lambda video: video.video.path), notes)


def _matched(
    names: list[str], videos: Sequence[VideoRef], origin: str, skip_unknown: bool
) -> dict[str, VideoRef]:
    known, matched = VideoNames(videos), {}
    for name in dict.fromkeys(names):
        entry = LabelRow(origin, name, "", is_loosely_named=True)
        if found := known.matches(entry):
            matched[name] = known.choose(entry, found, ())
        elif not skip_unknown:
            raise known.unknown(entry, 0)
    return {name: video for name, video in matched.items() if not video.problem}


def _from_archive(archive: np.lib.npyio.NpzFile, name: str, origin: str) -> Sequence[np.ndarray]:
    try:
        masks = archive[name]
    except (ValueError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(f"{origin}: {name}: {first_line(error)}") from error
    if not isinstance(masks, np.ndarray) or masks.ndim != 3:
        raise InputError(f"{origin}: {name} should have the shape (frames, height, width)")
    return list(masks)


def _from_pictures(folder: ImageFolder) -> Sequence[np.ndarray]:
    masks = []
    for frame in range(folder.frame_count):
        file = folder.pictures.get(frame)
        data = np.frombuffer(storage_for(file.uri).read(file.uri) if file else b"", np.uint8)
        if not len(data) or (mask := cv2.imdecode(data, cv2.IMREAD_GRAYSCALE)) is None:
            raise InputError(f"{folder.info.uri}: mask {frame + 1} is absent or is no picture")
        masks.append(mask > mask.max() // 2)
    return masks


def _of_masks(
    load: Callable[[], Sequence[np.ndarray]], video: VideoRef, origin: str
) -> Iterator[Region]:
    masks, frames = load(), video.frame_count
    if abs(len(masks) - frames) > FRAME_SLACK:
        raise InputError(f"{origin}: has {len(masks)} masks of {video.path}, for {frames} frames")
    height, width = masks[0].shape if masks else (1, 1)
    if masks and video.size and not 0.9 < width / height * video.size[1] / video.size[0] < 1.1:
        raise InputError(
            f"{origin}: the masks of {video.path} are {width} wide and {height} high, and its "
            f"picture {video.size[0]} and {video.size[1]}"
        )
    for frame, given in enumerate(masks[:frames]):
        mask = np.ascontiguousarray(given > 0)
        parts = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:].tolist()
        boxes = [
            (x / width, y / height, (x + w) / width, (y + h) / height) for x, y, w, h, _ in parts
        ]
        yield Region(frame, mask, boxes)


def _frame_of(row: BoxRow, video: VideoRef) -> int:
    frame = int(row.at) - 1 if row.in_frames else int(row.at * video.fps + 1e-6)
    frames = video.frame_count
    if frame >= frames + FRAME_SLACK:
        raise InputError(f"{row.where}: lies past the end of {video.path}, of {frames} frames")
    return min(frame, frames - 1)


def _shares(row: BoxRow, video: VideoRef, are_pixels: bool) -> Box:
    """The row's box, in shares of the picture's width and height."""
    if are_pixels and not video.size:
        raise InputError(f"{row.where}: the size of {video.path} is not known; give shares of it")
    width, height = video.size if are_pixels and video.size else (1, 1)
    shares = np.divide(row.box, (width, height, width, height))
    if shares.max() > 1.05:
        raise InputError(f"{row.where}: the box lies outside the picture, of {width} by {height}")
    left, top, right, bottom = shares.clip(0, 1).tolist()
    return left, top, right, bottom


def _of_boxes(frames: dict[int, list[Box]]) -> Iterator[Region]:
    for frame, boxes in sorted(frames.items()):
        yield Region(frame, mask_of_boxes(boxes, DRAWN_SIZE), list(dict.fromkeys(boxes)))


def mask_of_boxes(boxes: Sequence[Box], shape: tuple[int, ...]) -> np.ndarray:
    mask, (height, width) = np.zeros(shape, bool), shape
    for left, top, right, bottom in boxes:
        rows = slice(round(top * height), max(round(bottom * height), round(top * height) + 1))
        mask[rows, round(left * width) : max(round(right * width), round(left * width) + 1)] = True
    return mask
