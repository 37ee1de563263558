"""The errors that users see. A message is one line: what happened, to what, and what to do."""


class VadError(Exception):
    """The job failed."""


class InputError(VadError):
    """A path, option or setting is wrong."""


class StorageError(VadError):
    """A disk or bucket kept failing, which does not mean that its footage is damaged."""


class Inaccessible(StorageError):
    """A file is forbidden or archived, so retrying will not help."""


class SourceChanged(VadError):
    """A file was deleted or rewritten between being listed and being read."""


class LeaseLost(VadError):
    """Another run decided that this one had died, and now holds the store's lease."""


class UnreadableVideo(VadError):
    """A file holds no video that can be decoded."""


def first_line(error: BaseException) -> str:
    """Return another library's error as one line."""
    text = getattr(error, "strerror", None) or str(error)
    return text.strip().splitlines()[0] if text.strip() else type(error).__name__
