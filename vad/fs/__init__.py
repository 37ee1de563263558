"""Files on a disk or in S3, behind one interface."""

from vad.errors import InputError
from vad.fs.base import Storage
from vad.fs.local import LocalStorage


def storage_for(uri: str) -> Storage:
    if uri.startswith("s3://"):
        from vad.fs.s3 import S3Storage  # Its imports are slow, and most runs are local.

        return S3Storage(uri)
    if "://" in uri and not uri.startswith("file://"):
        raise InputError(f"{uri.partition('://')[0]}://: only paths and s3:// are supported")
    return LocalStorage()


def new_folder(out: str) -> str:
    """Resolve an output folder, and raise InputError unless it is empty or does not exist."""
    storage = storage_for(out)
    folder = storage.resolve(out)
    if storage.stat(folder) or storage.children(folder):  # No source may be overwritten.
        raise InputError(f"{out}: is not empty; give a new folder")
    return folder
