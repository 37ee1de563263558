"""Starts a private Ray on loopback, or joins the cluster that RAY_ADDRESS names."""

import logging
import os
import secrets
import shutil
import site
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from vad.errors import InputError, first_line

# Ray carries only work items and a few JPEGs here, and would reserve 30% of the memory.
OBJECT_STORE_BYTES = 300 * 2**20
HOME_VARIABLES = ("HOME", "USERPROFILE")  # Windows reads only the second.
# Even with usage reports off, Ray probes cloud metadata addresses unless its home has this file.
NO_PROBE_FILE = "ray_bootstrap_config.yaml"
FOLDER_PREFIX = "ray-vad-"
# A socket's path may be 103 bytes on macOS, and Ray's take up to 81 below the temporary folder.
LONGEST_TMPDIR_BYTES = 22
PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Binds every port to loopback, on Linux too.
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # It prints a stack dump on a plain SIGTERM.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # It would zip the working directory, footage and all.
}


def will_start_ray() -> bool:
    """Whether a run would start a private Ray, and not join one that is there already."""
    is_running = (ray := sys.modules.get("ray")) and ray.is_initialized()
    return not is_running and os.environ.get("RAY_ADDRESS", "local") == "local"


@contextmanager
def ray_session(cpus: int | None = None, use_gpus: bool = True) -> Iterator[None]:
    """Start or join Ray. One that the caller has started is used as it is, and left running."""
    address = os.environ.get("RAY_ADDRESS", "local")
    token = {"RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32)}
    with ExitStack() as stack:
        with _environment(PRIVATE if address == "local" else {}):
            import ray
        if not ray.is_initialized():
            if address == "local":
                stack.enter_context(_environment(PRIVATE | token))
                _start_private(stack, cpus, use_gpus)
            else:
                _join(address)
                stack.callback(ray.shutdown)
        yield


def _start_private(stack: ExitStack, cpus: int | None, use_gpus: bool) -> None:
    import ray
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    # Ray keeps the first token that a process reads, and a program may start it many times.
    forget_token = AuthenticationTokenLoader.instance().reset_cache
    forget_token()
    stack.callback(forget_token)
    ray_constants.ENABLE_RAY_CLUSTER = False  # It is read on import, which may have come first.
    folder = stack.enter_context(_session_folder())
    stack.callback(ray.shutdown, wait_for_processes=True)  # Or they would write to the folder.
    # Workers get the real home back, for ~/.aws and the model cache.
    real_home = dict.fromkeys(HOME_VARIABLES, str(Path.home()))
    # Python looks for the packages of `pip install --user` in its home.
    user_packages = {"PYTHONUSERBASE": site.getuserbase()}
    with _environment(dict.fromkeys(HOME_VARIABLES, folder) | user_packages):
        ray.init(
            address="local",
            num_cpus=cpus,
            num_gpus=None if use_gpus else 0,
            object_store_memory=OBJECT_STORE_BYTES,
            include_dashboard=False,
            runtime_env={"env_vars": real_home},
            _temp_dir=folder,
            **_logging_options(),
        )


@contextmanager
def _session_folder() -> Iterator[str]:
    """A folder for Ray's home, logs and sockets, which is removed afterwards.

    It is locked while in use, so one that is not is a killed run's, and is removed too.
    """
    parent = Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()).absolute()
    if os.name == "posix" and len(bytes(parent)) > LONGEST_TMPDIR_BYTES:
        parent = Path("/tmp")
    for marker in list(parent.glob(f"{FOLDER_PREFIX}*/{NO_PROBE_FILE}")):
        with suppress(OSError):  # It is in use, or another user's.
            lock = FileLock(marker.with_name("lock"))
            lock.acquire(blocking=False)
            lock.release()  # Windows would not delete it while it is open.
            shutil.rmtree(marker.parent)
    own = tempfile.TemporaryDirectory(prefix=FOLDER_PREFIX, dir=parent, ignore_cleanup_errors=True)
    with own as folder, FileLock(Path(folder, "lock")):
        Path(folder, NO_PROBE_FILE).write_text("{}")  # Only now may other runs try the lock.
        yield folder


def _logging_options() -> dict[str, Any]:
    if logging.getLogger("vad").isEnabledFor(logging.DEBUG):
        return {"logging_level": logging.INFO, "log_to_driver": True}
    return {"logging_level": logging.CRITICAL, "log_to_driver": False}


def _join(address: str) -> None:
    import ray

    if address.startswith("http"):
        raise InputError(
            f"RAY_ADDRESS={address}: is a dashboard's; use `ray job submit`, or HOST:6379"
        )
    try:
        ray.init(address=address, **_logging_options())
    except (ConnectionError, ValueError) as error:
        raise InputError(f"RAY_ADDRESS={address}: {first_line(error)}") from error


@contextmanager
def _environment(changes: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in changes}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
