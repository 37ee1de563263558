"""Keeps each model's ONNX export beside the models. Nothing here imports torch."""

import getpass
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from vad.encoders.gpu_use import HIDDEN_GPUS
from vad.encoders.hub_cache import assets_folder
from vad.errors import VadError, first_line
from vad.options import digest

NOT_EXPORTABLE = 3  # The exit status of the export, for a model that runs only in torch.


def exported(folder: Path, name: str, precision: str, announce: Callable[[], None]) -> Path | None:
    """The ONNX file of the model in `folder`, or None if torch cannot export that model.

    The first process to ask for a `name` makes the file, and any others wait for it.
    """
    if (file := assets_folder() / f"{name}-{precision}.onnx").is_file():
        return file
    try:
        file = _writable_folder() / file.name
        # Another release may be able to export it.
        refusal = file.with_suffix(f".{digest(version('torch'), version('transformers'))}.refused")
        if not file.is_file() and not refusal.is_file():
            announce()
            with FileLock(file.with_suffix(".lock")):
                if not file.is_file() and not refusal.is_file():
                    _export(folder, file, precision, refusal)
    except OSError as error:
        raise VadError(f"{file}: cannot be written: {first_line(error)}") from error
    return file if file.is_file() else None


def _writable_folder() -> Path:
    """The cache's folder or, where that is read-only as in some containers, a temporary one."""
    with suppress(OSError):
        (folder := assets_folder()).mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    user = getpass.getuser() if sys.platform == "win32" else os.getuid()
    (folder := Path(tempfile.gettempdir(), f"vad-models-{user}")).mkdir(0o700, exist_ok=True)
    if sys.platform != "win32" and folder.lstat().st_uid != user:
        raise PermissionError(f"{folder} belongs to another user")
    return folder


def _export(folder: Path, file: Path, precision: str, refusal: Path) -> None:
    """Run the export in a scratch folder, so that only a complete file gets the final name."""
    (scratch := file.with_suffix(".partial")).mkdir(exist_ok=True)
    program = [sys.executable, "-P", "-m", "vad.objects.networks.export"]
    environment = HIDDEN_GPUS | {
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "TRANSFORMERS_DISABLE_TORCH_CHECK": "1",  # ONNX has no operator for those assertions.
    }
    try:
        ended = subprocess.run(
            [*program, str(folder), str(scratch / file.name), precision],
            capture_output=True,
            text=True,
            errors="replace",
            env=os.environ | environment,
        )
        if ended.returncode == NOT_EXPORTABLE:
            refusal.touch()
        elif ended.returncode == 0:
            with (scratch / file.name).open("r+b") as written:
                os.fsync(written.fileno())
            (scratch / file.name).replace(file)
        elif cause := ended.stdout.strip():
            raise ValueError(cause.splitlines()[-1])
        else:
            cause = ended.stderr.strip().rpartition("\n")[2]
            if ended.returncode < 0:
                cause = "it was killed, perhaps for lack of memory"
            raise VadError(f"{folder}: the export to ONNX failed: {cause}")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
