"""Hugging Face's cache on this machine, and copies of it for machines with no network."""

import shutil
from pathlib import Path

OFFLINE_ADVICE = "for a machine with no network, run `vad fetch FOLDER` on one that has it"


def assets_folder() -> Path:
    """Where vad keeps what it derives from models. It lies beside them, and may not exist yet."""
    from huggingface_hub.constants import HF_ASSETS_CACHE

    return Path(HF_ASSETS_CACHE, "vad")


def cached_snapshot(name: str, revision: str | None, patterns: list[str]) -> Path | None:
    """The folder of a model's files, if the cache has it. It is named after the revision."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    try:
        return Path(
            snapshot_download(
                name, revision=revision, allow_patterns=patterns, local_files_only=True
            )
        )
    except LocalEntryNotFoundError:
        return None


def copy_snapshot(snapshot: Path, cache: Path, revision: str | None) -> None:
    """Copy a model into another cache as plain files, since a memory stick may not hold links."""
    model = cache / snapshot.parents[1].name
    for file in snapshot.iterdir():
        if file.is_file():
            copy_file(file, model / "snapshots" / snapshot.name)
    if revision != snapshot.name:
        (model / "refs").mkdir(exist_ok=True)
        (model / "refs" / (revision or "main")).write_text(snapshot.name)


def copy_file(file: Path, folder: Path) -> None:
    """Copy a file into a folder atomically, so that a partial copy never has the final name."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file, partial := folder / f"{file.name}.partial")
    partial.replace(folder / file.name)
