"""A file of weights, identified by its content so that it can be moved."""

import hashlib

from vad.errors import InputError
from vad.fs import storage_for
from vad.options import Options


class WeightsFile(Options):
    uri: str
    sha256: str

    def read(self) -> bytes:
        try:
            data = storage_for(self.uri).read(self.uri)
        except FileNotFoundError as error:
            raise InputError(f"{self.uri}: no such file") from error
        if hashlib.sha256(data).hexdigest() != self.sha256:
            raise InputError(f"{self.uri}: is damaged or was replaced; its SHA-256 has changed")
        return data
