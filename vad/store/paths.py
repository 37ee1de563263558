"""Where each thing lies within a store."""

import re
from urllib.parse import quote

from vad.options import digest

MARKER = "store.json"
VIDEOS = "videos/videos.parquet"
LEDGER = "_state/ledger"
SCRATCH = "_scratch"
SOURCES = "_state/sources"
LONGEST_FOLDER_NAME = 200


def chunk(table: str, key: str, video_id: str, index: int) -> str:
    return f"{table}/{key}/{video_id}-{index:05}.parquet"


def timeline(recipe: str, camera: str, video_id: str) -> str:
    return f"timelines/recipe={recipe}/camera={_folder(camera)}/date=unknown/{video_id}.parquet"


def events(recipe: str) -> str:
    return f"events/{recipe}.parquet"


def recipe(name: str) -> str:
    return f"recipes/{name}.json"


def sentences(key: str) -> str:
    return f"_state/sentences/{key}.parquet"


def source(root: str) -> str:
    return f"{SOURCES}/{digest(root)}.json"


def _folder(camera: str) -> str:
    """Percent-encode what Windows, S3 or a glob would trip on. Parquet readers decode it."""
    name = re.sub(r"\.$", "%2E", quote(camera, safe=""))
    while len(name) > LONGEST_FOLDER_NAME:
        camera = camera[:-1]
        name = f"{quote(camera, safe='')}~{digest(name, length=8)}"
    return name
