"""Where each thing lies within a store."""

import re

from vad.archive.placement import Place
from vad.options import digest

MARKER = "store.json"
VIDEOS = "videos/videos.parquet"
VERDICTS = "verdicts/verdicts.parquet"
LEDGER = "_state/ledger"
VERDICT_LOG = "_state/verdicts"
SCRATCH = "_scratch"
LEASES = "_state/leases"
BUILT_IN = "_state/built_in.json"
RUNS = "runs"
SOURCES = "_state/sources"
IMPORTED = "_state/imported.json"
SAMPLERS = "_state/samplers"
TABLES = "_state/tables"
REVISIONS = "_state/revisions"
MODELS = "models"
CHECKPOINTS = "_state/training"
EVALUATIONS = "evaluations"
CAMERAS = "cameras.yaml"
DRAWN_ZONES = "zones.yaml"
RECORDINGS = "recordings"
# No stage may name a table after one of these.
RESERVED = {"videos", "events", "verdicts", "recipes", RUNS, MODELS, EVALUATIONS, RECORDINGS}
LONGEST_FOLDER_BYTES = 100  # Windows allows a whole path 260 characters.


def chunk(table: str, key: str, video_id: str, index: int) -> str:
    return f"{table}/{key}/{video_id}-{index:05}.parquet"


def video_file(table: str, recipe: str, video_id: str) -> str:
    return f"{table}/{recipe}/{video_id}.parquet"


def table_of(path: str) -> str:
    return path.partition("/")[0]


def table_description(name: str) -> str:
    return f"{TABLES}/{name}.parquet"


def timeline(recipe: str, place: Place, video_id: str) -> str:
    partition = f"recipe={recipe}/camera={folder_of(place.camera)}/date={place.day or 'unknown'}"
    return f"timelines/{partition}/{video_id}.parquet"


def events(recipe: str) -> str:
    return f"events/{recipe}.parquet"


def recording(path: str) -> str:
    return f"{RECORDINGS}/{path}"


def run(run_id: str) -> str:
    return f"{RUNS}/{run_id}.parquet"


def recipe(name: str) -> str:
    return f"recipes/{name}.json"


def sentences(key: str) -> str:
    return f"_state/sentences/{key}.parquet"


def source(root: str) -> str:
    return f"{SOURCES}/{digest(root)}.json"


def folder_of(camera: str) -> str:
    """Percent-encode what Windows, S3 or a glob would trip on. Parquet readers decode it."""
    name = re.sub(
        r"[^\w.-]|\.$", lambda match: "".join(f"%{b:02X}" for b in match[0].encode()), camera
    )
    if len(name.encode()) <= LONGEST_FOLDER_BYTES:
        return name
    start = re.sub(r"[^A-Za-z0-9_-]", "_", camera)[: LONGEST_FOLDER_BYTES // 2]
    return f"{start}-{digest(camera, length=8)}"
