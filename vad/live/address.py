"""Parses the address of a stream, a device or a file to replay."""

import os
import re
import sys
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Literal, Self
from urllib.parse import urlsplit

from vad.errors import InputError
from vad.fs import storage_for
from vad.options import digest

SCHEMES = ("rtsp", "rtsps", "http", "https")
DEVICE, VARIABLE = "device:", "env:"
DEVICE_FORMATS = {"linux": "v4l2", "darwin": "avfoundation", "win32": "dshow"}
ENCODE = "in a password, write @ as %40, / as %2F, ? as %3F and # as %23"


@dataclass(frozen=True)
class Address:
    """Where a stream comes from. Only `url` and `proxy` hold secrets, and neither is shown."""

    kind: Literal["stream", "device", "file"]
    url: str = field(repr=False)
    shown: str  # The address without its secrets, for messages.
    default_camera: str  # The camera's name if the user gives none.
    form: str | None = None  # FFmpeg's name for the format, where it cannot tell by itself.
    proxy: str | None = field(default=None, repr=False)
    insecure: bool = False  # Any TLS certificate is accepted.

    @classmethod
    def parse(cls, text: str, proxy: str | None = None, insecure: bool = False) -> Self:
        """Parse an address. For `env:NAME`, it is read from that environment variable."""
        text = text.strip()
        if text.startswith(VARIABLE):
            name = text.removeprefix(VARIABLE)
            if not name.isidentifier():  # The shell may have put the address itself there.
                raise InputError("env: takes a variable's name with no $, as in env:GATE_URL")
            if not (text := os.environ.get(name, "").strip()):
                raise InputError(f"env:{name}: is not set; export the stream's address in it")
        address = cls._of_text(text)
        if proxy and not address.url.startswith(("http://", "https://")):
            raise InputError("--proxy: is only for streams that start with http:// or https://")
        if proxy and not proxy.startswith("http://"):  # FFmpeg would silently go without it.
            raise InputError("--proxy: give it as http://host:port")
        if re.match(r"https://[^?]*\.m3u8", address.url) and not insecure:
            raise InputError(
                f"{address.shown}: certificates cannot be checked for HLS; "
                "use the camera's rtsps:// or Motion JPEG address"
            )
        return replace(address, proxy=proxy, insecure=insecure)

    @classmethod
    def _of_text(cls, text: str) -> Self:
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
        try:
            parts = urlsplit(url := f"{scheme}://{rest}")
            host, port = parts.hostname, parts.port
        except ValueError:
            raise InputError(f"the stream's address has no valid host and port; {ENCODE}") from None
        # An @ further on means that a / in the password was taken for the end of the host.
        if not host or "@" in rest.removeprefix(parts.netloc).partition("=")[0]:
            raise InputError(f"the stream's host cannot be told; {ENCODE}")
        # Cameras also take passwords in the path and the query, so only the host is shown.
        shown = f"{scheme}://{host}:{port}" if port else f"{scheme}://{host}"
        # A recorder's channels differ only after the host. So short a digest reveals no password.
        return cls(
            "stream", url, shown, f"{host}-{digest(port, parts.path, parts.query, length=4)}"
        )
