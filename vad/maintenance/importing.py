"""Writes ready-made features to the `features` table, as if a scan had made them."""

import hashlib
import time
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from vad.archive.feature_files import Features, read_features
from vad.catalog.catalog import Catalog, stored_cameras_file
from vad.encoders.imported import Imported
from vad.errors import InputError
from vad.fs import storage_for
from vad.fs.base import FileInfo
from vad.options import digest
from vad.registry.samplers import imported_sets
from vad.results.publish import publish
from vad.store import paths
from vad.store.extraction import ChunkRecord, Extraction
from vad.store.lease import lease
from vad.store.ledger import Ledger
from vad.store.outputs import chunk_files
from vad.store.records import Origin, VideoRecord
from vad.store.store import Store
from vad.store.tables import FEATURES
from vad.video.limits import MAX_DURATION_S
from vad.video.spans import Chunk, ChunkPlan, Coverage

CHUNK_ROWS = 2048


@dataclass(frozen=True)
class Import:
    store: str
    name: str
    videos: int
    new_videos: int
    hours: float
    width: int


@dataclass(frozen=True)
class Timing:
    fps: float
    frames_per_vector: int | None

    def frames(self, features: Features) -> int:
        frames = features.frames
        if self.frames_per_vector:
            frames = len(features.vectors) * self.frames_per_vector
        if frames is None:
            raise InputError(
                f"{features.uri}: does not say how long its video is; give --frames-per-vector, "
                "which is 16 for most I3D and C3D features"
            )
        if not 0 < frames <= MAX_DURATION_S * self.fps:
            raise InputError(f"{features.uri}: a video of {frames:,} frames is not believable")
        return int(frames)


def import_features(source: str, store: Store, name: str, timing: Timing, suffix: str) -> Import:
    """Bring a folder of features into a store. All are checked before any is written."""
    ledger = Ledger(store)
    checked = _check(source, store, ledger, name, timing, suffix)
    store.create()
    with lease(store):
        if ledger.refresh():  # Another run has written meanwhile.
            checked = _check(source, store, ledger, name, timing, suffix)
        store.write_json(paths.IMPORTED, imported_sets(store) | {name: checked.width})
        if checked.new_videos:
            _bring_in(source, store, ledger, name, timing, suffix)
        Catalog(ledger, [], stored_cameras_file(store), store)
        ledger.compact()
        publish(store, ledger)
    return checked


def _check(
    source: str, store: Store, ledger: Ledger, name: str, timing: Timing, suffix: str
) -> Import:
    encoder = Imported(model=name)
    if any(record.header or record.refusal for record in ledger):
        raise InputError(f"{store.root}: holds footage; give the features a store of their own")
    sets, known = imported_sets(store), {record.file.uri: record.path for record in ledger}
    width, seconds, seen, new = sets.get(name), 0.0, dict[str, str](), 0
    for features in read_features(source, suffix):
        width = width or features.vectors.shape[1]
        if features.vectors.shape[1] != width:
            raise InputError(
                f"{features.uri}: its vectors have {features.vectors.shape[1]} values, and the "
                f"others of {name!r} have {width}"
            )
        if features.path in seen:
            raise InputError(f"{features.uri}: has the same name as {seen[features.path]}")
        if known.get(features.uri, features.path) != features.path:
            raise InputError(
                f"{features.uri}: is in the store as {known[features.uri]}; give the same folder "
                "and --drop-suffix as before"
            )
        seen[features.path] = features.uri
        seconds += timing.frames(features) / timing.fps
        new += not _is_stored(store, ledger, encoder, features, timing)
    if not width:
        raise InputError(f"{source}: holds no arrays")
    return Import(store.root, name, len(seen), new, seconds / 3600, width)


def _bring_in(
    source: str, store: Store, ledger: Ledger, name: str, timing: Timing, suffix: str
) -> None:
    encoder, root = Imported(model=name), storage_for(source).resolve(source)
    origin = Origin(root, root.rpartition("/")[2].partition(".")[0] or name)
    for features in read_features(source, suffix):
        video_id = _video_id(features)
        content = hashlib.sha256(features.vectors.tobytes()).hexdigest()[:24]
        file = FileInfo(features.uri, features.vectors.nbytes, "")
        record = ledger.get(video_id) or VideoRecord(
            video_id, file, origin, features.path, is_wanted=True, content=content
        )
        if encoder.key not in record.extractions:
            record.extractions[encoder.key] = _write(store, encoder, features, timing)
            record.arrived_at = time.time()
            ledger.put(record)


def _video_id(features: Features) -> str:
    return digest("imported", features.path)


def _is_stored(
    store: Store, ledger: Ledger, encoder: Imported, features: Features, timing: Timing
) -> bool:
    """Whether the store has these very features. Raise InputError if it has others.

    Models and timelines rest on the stored ones, so they are never replaced.
    """
    record = ledger.get(video_id := _video_id(features))
    if not record or not (extraction := record.extractions.get(encoder.key)):
        return False
    files = chunk_files(video_id, extraction, FEATURES.name, encoder.key).values()
    stored = pa.concat_tables(map(store.read_table, files))
    if stored.to_pydict() != _table(encoder, features, timing).to_pydict():
        raise InputError(
            f"{features.uri}: {encoder.model!r} already holds other vectors or times of "
            f"{features.path}; give another --name"
        )
    return True


def _table(encoder: Imported, features: Features, timing: Timing) -> pa.Table:
    count = len(features.vectors)
    edges_s = np.linspace(0, timing.frames(features) / timing.fps, count + 1).round(6)
    columns = {
        "video_id": [_video_id(features)] * count,
        "encoder": [encoder.key] * count,
        "time_s": (edges_s[:-1] + edges_s[1:]) / 2,
        "start_s": edges_s[:-1],
        "end_s": edges_s[1:],
        "kept_for": ["import"] * count,
        "vector": list(features.vectors),
    }
    return pa.table(columns, FEATURES.schema)


def _write(store: Store, encoder: Imported, features: Features, timing: Timing) -> Extraction:
    table, frames = _table(encoder, features, timing), timing.frames(features)
    firsts = range(0, len(table), CHUNK_ROWS)
    starts_s = [table["start_s"][first].as_py() for first in firsts]
    extraction = Extraction(
        ChunkPlan(list(map(Chunk, starts_s, [*starts_s[1:], None])), frames / timing.fps)
    )
    for index, first in enumerate(firsts):
        part = table.slice(first, CHUNK_ROWS)
        store.write_table(paths.chunk(FEATURES.name, encoder.key, _video_id(features), index), part)
        count = frames * (first + len(part)) // len(table) - frames * first // len(table)
        extraction.chunks[index] = ChunkRecord(
            Coverage(count, part["end_s"][-1].as_py()), len(part)
        )
        extraction.derived.setdefault(encoder.key, {})[index] = len(part)
    return extraction
