"""Reads true tracks in the XML format "CVAT for video"."""

import re
from xml.etree import ElementTree

from vad.errors import InputError
from vad.labels.box_sheet import number
from vad.labels.records import TrackAnnotations, TrackRow
from vad.labels.sheet import frame_number

EDGES = "xtl", "ytl", "xbr", "ybr"


def read_cvat(text: str, origin: str) -> TrackAnnotations:
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"{origin}: is not valid XML: {error}") from error
    if root.tag != "annotations" or root.find("image") is not None:
        raise InputError(f'{origin}: holds no tracks; export it from CVAT as "CVAT for video"')
    if len(root.findall("meta/project/tasks/task")) > 1:
        raise InputError(f"{origin}: holds several videos; export each task on its own")
    rows = [row for track in root.iterfind("track") for row in _rows(track, origin)]
    names = tuple(name.text for name in root.iterfind("meta//label/name") if name.text)
    width, height = (root.findtext(f"meta//original_size/{side}") for side in ("width", "height"))
    size = (number(width, origin), number(height, origin)) if width and height else None
    if size and min(size) <= 0:
        raise InputError(f"{origin}: its original_size, {width} by {height}, has no area")
    video_name = root.findtext("meta//source") or root.findtext("meta/task/name")
    return TrackAnnotations(rows, names, _annotated_frames(root, origin), size, video_name)


def _rows(track: ElementTree.Element, origin: str) -> list[TrackRow]:
    track_id, label, rows = track.get("id", ""), track.get("label", ""), []
    for shape in track:
        where = f"{origin}, track {track_id}, frame {shape.get('frame')}"
        if shape.tag == "attribute" or shape.get("outside") == "1":
            continue
        if shape.tag != "box":
            raise InputError(f"{where}: is drawn as a {shape.tag}; only boxes can be measured")
        frame = int(frame_number(shape.get("frame", ""), where))
        left, top, right, bottom = (number(shape.get(edge, ""), where) for edge in EDGES)
        rows.append(TrackRow(where, frame, track_id, (left, top, right, bottom), label, False))
    return rows


def _annotated_frames(root: ElementTree.Element, origin: str) -> range | None:
    first, last = (root.findtext(f"meta//{end}_frame") for end in ("start", "stop"))
    if not first or not last:
        return None
    start, stop = (int(frame_number(text.strip(), origin)) for text in (first, last))
    if stop <= start:  # Early versions of CVAT wrote 0 for both.
        return None
    step = re.search(r"step=([1-9]\d*)", root.findtext("meta//frame_filter") or "")
    return range(start, stop + 1, int(step[1]) if step else 1)
