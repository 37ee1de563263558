"""Which camera a file belongs to."""


def camera_of(path: str, source_name: str) -> str:
    """A file's folder within the source; the source's own name for a file at its top."""
    return path.rpartition("/")[0] or source_name
