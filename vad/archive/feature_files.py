"""Reads precomputed features from a folder of .npy files, or from one .npz file."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vad.archive.formats import extension
from vad.archive.listing import SYSTEM_FILE, natural_order, within
from vad.errors import InputError, first_line
from vad.fs import storage_for
from vad.fs.base import FileInfo

MOST_CROPS = 10
MAX_BYTES = 8 * 2**30  # The limit for one file, once it is unpacked.
SHAPES = "(segments, values) or (segments, crops, values)"


@dataclass(frozen=True)
class Features:
    """One video's feature vectors."""

    path: str  # The video's name, with any folders.
    uri: str
    vectors: np.ndarray  # (segments, values)
    frames: int | None = None  # The video's number of frames, if the file gives it.


def read_features(source: str, suffix: str = "") -> Iterator[Features]:
    """Yield each video's features in name order, with `suffix` removed from its name."""
    storage = storage_for(source)
    uri = storage.resolve(source)
    if file := storage.stat(uri):
        files, root = [file], uri.rpartition("/")[0]
    else:
        found = list(storage.walk(uri, lambda _: True, False)) if storage.children(uri) else []
        if unlisted := next((f for f in found if not isinstance(f, FileInfo)), None):
            raise InputError(f"{unlisted.uri}: {unlisted.cause}")
        files, root = [f for f in found if isinstance(f, FileInfo) and _is_array(f.uri)], uri
    if not files:
        raise InputError(f"{source}: no such file or folder, or it holds no .npy file")
    for file in sorted(files, key=lambda file: natural_order(file.uri)):
        for name, array, frames in _arrays(file, within(root, file.uri)):
            where = file.uri if _is_array(file.uri) else f"{file.uri}/{name}"
            yield Features(name.removesuffix(suffix), where, _vectors(array, where), frames)


def _is_array(uri: str) -> bool:
    return extension(uri) == ".npy" and not any(map(SYSTEM_FILE.fullmatch, uri.split("/")))


def _arrays(file: FileInfo, path: str) -> Iterator[tuple[str, np.ndarray, int | None]]:
    """Yield the name, array and frame count of each video in one file."""
    if file.size > MAX_BYTES:
        raise InputError(f"{file.uri}: over 8 GiB; give a folder with a file for each video")
    try:
        loaded = np.load(io.BytesIO(storage_for(file.uri).read(file.uri)), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            yield path.removesuffix(path[-4:]), loaded, None
        elif sum(member.file_size for member in loaded.zip.infolist()) > MAX_BYTES:
            raise InputError(f"{file.uri}: unpacks to over 8 GiB; give a folder of .npy files")
        elif "video" in loaded:
            yield from _stacked(dict(loaded), file.uri)
        else:
            yield from ((name, loaded[name], None) for name in loaded)
    except (ValueError, OSError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        cause = "pickles are not read" if "pickle" in str(error).lower() else first_line(error)
        raise InputError(f"{file.uri}: not plain NumPy arrays: {cause}") from error


def _stacked(
    arrays: dict[str, np.ndarray], uri: str
) -> Iterator[tuple[str, np.ndarray, int | None]]:
    """Yield the videos of an .npz that holds one array for all, and their names in `video`."""
    names, stacks = arrays["video"], [array for array in arrays.values() if array.ndim > 2]
    if len(stacks) != 1 or names.shape != stacks[0].shape[:1]:
        raise InputError(f"{uri}: beside `video` it needs one array of (videos, segments, values)")
    counts = arrays["frames"].tolist() if "frames" in arrays else [None] * len(names)
    for name, array, frames in zip(names.astype(str).tolist(), stacks[0], counts, strict=True):
        yield name, array * arrays.get("scale", 1), frames


def _vectors(array: np.ndarray, where: str) -> np.ndarray:
    """Check an array and return it as float32 of (segments, values), averaged over crops."""
    if array.ndim not in (2, 3) or not array.size or array.dtype.kind not in "fiu":
        raise InputError(f"{where}: should be numbers of shape {SHAPES}, not {array.shape}")
    if array.ndim == 3 and array.shape[1] > MOST_CROPS:
        raise InputError(
            f"{where}: has shape {array.shape}, and should be {SHAPES} with up to {MOST_CROPS} "
            "crops; if the crops come first, swap the two axes"
        )
    vectors = array.astype(np.float32)
    if not np.isfinite(vectors).all():
        raise InputError(f"{where}: holds a value that is not a number")
    return vectors.mean(axis=1) if array.ndim == 3 else vectors
