"""Where a stream comes from. Only `url` may hold a secret, and it is never shown or stored."""

import re
import sys
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal, Self
from urllib.parse import urlsplit

from vad.errors import InputError
from vad.options import digest
from vad.storage import storage_for

SCHEMES = ("rtsp", "rtsps", "http", "https")
DEVICE = "device:"
DEVICE_FORMATS = {"linux": "v4l2", "darwin": "avfoundation", "win32": "dshow"}
ENCODE = "in a password, write @ as %40, / as %2F, ? as %3F and # as %23"


@dataclass(frozen=True)
class Address:
    kind: Literal["stream", "device", "file"]
    url: str = field(repr=False)
    shown: str
    camera: str  # Unless the user names it.
    form: str | None = None  # FFmpeg's name for the format, where it cannot tell by itself.

    @classmethod
    def parse(cls, text: str) -> Self:
        text = text.strip()
        scheme, is_url, rest = text.partition("://")
        if is_url and scheme.lower() in SCHEMES:
            return cls._of_stream(scheme.lower(), rest)
        if text.startswith(("/dev/video", "/dev/v4l/", DEVICE)):
            name = text.removeprefix(DEVICE)
            url = f"video={name}" if sys.platform == "win32" else name
            return cls(
                "device", url, name, PurePosixPath(name).name, DEVICE_FORMATS.get(sys.platform)
            )
        if is_url and scheme not in ("s3", "file"):
            raise InputError(
                f"a stream's address starts with {', '.join(f'{s}://' for s in SCHEMES)}"
            )
        storage = storage_for(text)
        if not storage.stat(uri := storage.resolve(text)):
            name = "the address" if re.search("[@=]", text) else text
            raise InputError(
                f"{name}: no such file; a stream's address starts with rtsp:// or http://"
            )
        return cls("file", uri, text, PurePosixPath(uri).stem)

    @classmethod
    def _of_stream(cls, scheme: str, rest: str) -> Self:
        """Cameras also take passwords in the path and the query, so only the host is shown."""
        try:
            parts = urlsplit(url := f"{scheme}://{rest}")
            host, port = parts.hostname, parts.port
        except ValueError:
            raise InputError(f"the stream's address has no valid host and port; {ENCODE}") from None
        # An @ further on means that a / in the password was taken for the end of the host.
        if not host or "@" in rest.removeprefix(parts.netloc).partition("=")[0]:
            raise InputError(f"the stream's host cannot be told; {ENCODE}")
        shown = f"{scheme}://{host}" + f":{port}" * bool(port)
        # A recorder's channels differ only in the rest. Four digits give nothing of it away.
        return cls(
            "stream", url, shown, f"{host}-{digest(port, parts.path, parts.query, length=4)}"
        )
