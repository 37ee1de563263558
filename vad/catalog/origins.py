"""Recognises an archive that the store has seen before: moved, copied, or from another level."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from vad.archive.listing import Listing, SourceVideo, readable, within
from vad.archive.siblings import read_paths
from vad.catalog.changes import content_digest
from vad.errors import SourceChanged
from vad.fs import storage_for
from vad.fs.base import FileInfo
from vad.store.ledger import Ledger
from vad.store.records import Origin, VideoRecord
from vad.threads import map_in_threads


def find_moved(ledger: Ledger, listing: Listing) -> dict[str, VideoRecord]:
    """The known videos among the files at new addresses, by those addresses."""
    known, listed = {r.file.uri for r in ledger}, {video.file.uri for video in listing.videos}
    absent = defaultdict(list)
    for record in ledger:
        if record.content and (record.is_replaced or record.file.uri not in listed):
            absent[_name(record.path), record.file.size].append(record)
    suspects = [
        video
        for video in listing.videos
        if video.file.uri not in known and (_name(video.path), video.file.size) in absent
    ]
    contents = list(map_in_threads(content_of, [video.file for video in suspects]))
    pairs = [
        (video, record)
        for video, content in zip(suspects, contents, strict=True)
        for record in absent[_name(video.path), video.file.size]
        if record.content == content and not _is_a_second_copy(video, record, listing)
    ]
    moved, taken = {}, set()
    for video, record in sorted(pairs, key=lambda pair: -_shared_tail(pair[0].path, pair[1].path)):
        if video.file.uri not in moved and record.video_id not in taken:
            moved[video.file.uri] = record
            taken.add(record.video_id)
    return moved


def settle_origin(ledger: Ledger, listing: Listing, moved: dict[str, VideoRecord]) -> Origin:
    """Say where a listing's paths lie among the store's, widening the store's if need be."""
    root, origins = listing.root, {record.origin for record in ledger if not record.live}
    if around := [origin for origin in origins if _is_within(root, origin.root)]:
        outer = min(around, key=lambda origin: (len(origin.root), origin.prefix))
        return replace(outer, root=root, prefix=outer.prefix + _folder(within(outer.root, root)))
    # For each known archive that this one holds: the folders between the two.
    held = {o: _folder(within(root, o.root)) for o in origins if _is_within(o.root, root)}
    origin = None
    for (old, above, below), _ in Counter(_levels(listing, moved)).most_common():
        if above:
            held.setdefault(old, above)
        elif not origin:
            origin = replace(old, root=root, prefix=below)
    origin = origin or _apart_from(
        listing, [r for r in ledger if r.origin not in held and not r.live]
    )
    for record in ledger:
        if record.origin in held:
            record.former_camera = record.former_camera or record.place.found_as
            inner = record.path.removeprefix(record.origin.prefix)
            record.path, record.origin = origin.prefix + held[record.origin] + inner, origin
            ledger.put(record)
    return origin


def _levels(listing: Listing, moved: dict[str, VideoRecord]) -> Iterator[tuple[Origin, str, str]]:
    """For each moved video: its old archive, and the folders that its path has gained or lost."""
    for video in listing.videos:
        record = moved.get(video.file.uri)
        if not record or not record.header:  # Empty files are alike in every archive.
            continue
        inner = record.path.removeprefix(record.origin.prefix)
        if f"/{record.path}".endswith(f"/{video.path}"):
            yield record.origin, "", record.path.removesuffix(video.path)
        elif video.path.endswith(f"/{inner}"):
            yield record.origin, video.path.removesuffix(inner), ""


def _apart_from(listing: Listing, others: list[VideoRecord]) -> Origin:
    """Two sites' ch01 are two cameras: name the later site, by as many folders as it takes."""
    folders = readable(listing.root).strip("/").split("/")
    origin = Origin(listing.root, folders[-1] or "root")
    if not (taken := {record.place.found_as for record in others}):
        return origin
    cameras = {facts.camera for facts in read_paths(v.path for v in listing.videos).values()}
    for depth in range(len(folders) + 1):
        prefix = _folder("/".join(folders[len(folders) - depth :]))
        sited = read_paths(f"{prefix}{camera}/x.mp4".replace("//", "/") for camera in cameras)
        if not taken & {facts.camera.strip("/") or origin.name for facts in sited.values()}:
            break
    return replace(origin, prefix=prefix)


def _is_a_second_copy(video: SourceVideo, record: VideoRecord, listing: Listing) -> bool:
    """The same bytes under another name are another video, while the first is still there."""
    inner = record.path.removeprefix(record.origin.prefix)
    depth = min(inner.count("/"), video.path.count("/")) + 1
    is_same_archive = _is_within(listing.root, record.origin.root) or _is_within(
        record.origin.root, listing.root
    )
    if not is_same_archive and _shared_tail(inner, video.path) >= depth:
        return False
    storage = storage_for(uri := record.file.uri)
    look = storage.children if record.file.is_folder else storage.stat
    return not is_same_archive or (not record.is_replaced and bool(look(uri)))


def content_of(file: FileInfo) -> str | None:
    try:
        return content_digest(file)
    except SourceChanged:
        return None


def _shared_tail(one: str, other: str) -> int:
    pairs = zip(reversed(one.split("/")), reversed(other.split("/")), strict=False)
    return next((n for n, (a, b) in enumerate([*pairs, ("", "/")]) if a != b), 0)


def _is_within(inner: str, outer: str) -> bool:
    return f"{inner}/".startswith(f"{outer.rstrip('/')}/")


def _folder(path: str) -> str:
    return f"{path}/" if path else ""


def _name(path: str) -> str:
    return path.rpartition("/")[2]
