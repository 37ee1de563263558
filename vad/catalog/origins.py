"""Recognises an archive that the store knows: moved, copied, or scanned at another level."""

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
    """Return the known videos whose files are now at new addresses, by those addresses."""
    known, listed = {r.file.uri for r in ledger}, {video.file.uri for video in listing.videos}
    absent = defaultdict(list)
    for record in ledger:
        if record.content and (record.is_replaced or record.file.uri not in listed):
            absent[_name(record.path), record.file.size].append(record)
    candidates = [
        video
        for video in listing.videos
        if video.file.uri not in known and (_name(video.path), video.file.size) in absent
    ]
    contents = list(map_in_threads(content_of, [video.file for video in candidates]))
    pairs = [
        (video, record)
        for video, content in zip(candidates, contents, strict=True)
        for record in absent[_name(video.path), video.file.size]
        if record.content == content and not _is_a_second_copy(video, record, listing)
    ]
    moved, taken = {}, set()
    for video, record in sorted(pairs, key=lambda pair: -_shared_tail(pair[0].path, pair[1].path)):
        if video.file.uri not in moved and record.video_id not in taken:
            moved[video.file.uri] = record
            taken.add(record.video_id)
    return moved


def resolve_origin(ledger: Ledger, listing: Listing, moved: dict[str, VideoRecord]) -> Origin:
    """Return where the listing's paths lie among the store's.

    If the listing is of a parent folder of a known archive, that archive's paths are lengthened.
    """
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
    origin = origin or _distinct_origin(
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
    """Yield each moved video's old archive, and the folders that its path gained or lost."""
    for video in listing.videos:
        record = moved.get(video.file.uri)
        if not record or not record.header:  # Empty files are alike in every archive.
            continue
        inner = record.path.removeprefix(record.origin.prefix)
        if f"/{record.path}".endswith(f"/{video.path}"):
            yield record.origin, "", record.path.removesuffix(video.path)
        elif video.path.endswith(f"/{inner}"):
            yield record.origin, video.path.removesuffix(inner), ""


def _distinct_origin(listing: Listing, others: list[VideoRecord]) -> Origin:
    """Return a new origin, with enough folders in its prefix to make its cameras distinct.

    Two sites may each have a ch01, and those are two cameras.
    """
    folders = readable(listing.root).strip("/").split("/")
    origin = Origin(listing.root, folders[-1] or "root")
    if not (taken := {record.place.found_as for record in others}):
        return origin
    cameras = {parsed.camera for parsed in read_paths(v.path for v in listing.videos).values()}
    for depth in range(len(folders) + 1):
        prefix = _folder("/".join(folders[len(folders) - depth :]))
        prefixed = read_paths(f"{prefix}{camera}/x.mp4".replace("//", "/") for camera in cameras)
        if not taken & {parsed.camera.strip("/") or origin.name for parsed in prefixed.values()}:
            break
    return replace(origin, prefix=prefix)


def _is_a_second_copy(video: SourceVideo, record: VideoRecord, listing: Listing) -> bool:
    """Whether a file with a known video's bytes is another video, and not that one moved.

    Within one archive it is, as long as the first file is still there.
    """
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
    """Return the file's content digest, or None if it has changed since it was listed."""
    try:
        return content_digest(file)
    except SourceChanged:
        return None


def _shared_tail(one: str, other: str) -> int:
    """Return how many parts two paths have in common at their ends."""
    pairs = zip(reversed(one.split("/")), reversed(other.split("/")), strict=False)
    return next((n for n, (a, b) in enumerate([*pairs, ("", "/")]) if a != b), 0)


def _is_within(inner: str, outer: str) -> bool:
    return f"{inner}/".startswith(f"{outer.rstrip('/')}/")


def _folder(path: str) -> str:
    return f"{path}/" if path else ""


def _name(path: str) -> str:
    return path.rpartition("/")[2]
