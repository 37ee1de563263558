"""The errors that users see. Each message is one line: what happened, to what, what to do."""


class VadError(Exception):
    """The job failed."""


class InputError(VadError):
    """A path, option or setting is wrong."""


class StorageError(VadError):
    """A disk or bucket kept failing. This says nothing about the footage on it."""


class Inaccessible(StorageError):
    """A file is forbidden or archived, which no waiting will change."""


class SourceChanged(VadError):
    """A file was deleted or rewritten between being listed and being read."""


class LeaseLost(VadError):
    """Another run took this one for dead, and now holds the store."""


class UnreadableVideo(VadError):
    """A file holds no video that can be decoded."""


def first_line(error: BaseException) -> str:
    """Describe another library's error in one line."""
    text = getattr(error, "strerror", None) or str(error)
    return text.strip().splitlines()[0] if text.strip() else type(error).__name__
