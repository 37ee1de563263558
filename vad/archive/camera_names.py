"""Matches a camera name that a user typed to the cameras that exist."""

import difflib
import unicodedata
from collections.abc import Collection
from fnmatch import fnmatchcase


class UnknownCamera(ValueError):
    """A name matches no camera."""


def matching_cameras(name: str, known: Collection[str]) -> list[str]:
    """Return the cameras that `name` means: by whole name in any case, by wildcard or by suffix.

    Raises ValueError if a suffix matches several cameras, and UnknownCamera if nothing matches.
    """
    if name in known:
        return [name]
    wanted = normalise_name(name)
    normal = {camera: normalise_name(camera) for camera in known}
    if matches := [camera for camera in known if normal[camera] == wanted]:
        return matches
    if "*" in name and (matches := [c for c in known if fnmatchcase(normal[c], wanted)]):
        return matches
    matches = sorted(camera for camera in known if normal[camera].endswith(f"/{wanted}"))
    if len(matches) > 1:
        raise ValueError(f"{name!r} could be {' or '.join(matches[:5])}; give the whole name")
    if not matches:
        close = difflib.get_close_matches(name, known, n=1)
        listed = ", ".join(sorted(known)[:20]) or "none"
        hint = f"did you mean {close[0]!r}?" if close else f"the cameras are {listed}"
        raise UnknownCamera(f"no camera named {name!r}; {hint}")
    return matches


def normalise_name(name: str) -> str:
    """Return the form in which names of cameras and files are compared."""
    # macOS stores an accent apart from its letter, and Windows users type backslashes.
    return unicodedata.normalize("NFKC", name).replace("\\", "/").strip().strip("/").casefold()


def base_name(camera: str) -> str:
    """Return a camera's name without its folders: `gate` for `usb/gate`."""
    return camera.rpartition("/")[2]
