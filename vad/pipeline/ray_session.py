"""Starts a private Ray on loopback, or joins the cluster that RAY_ADDRESS names."""

import logging
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from vad.errors import InputError, first_line

# Ray carries only work items and a few JPEGs here, and would reserve 30% of the memory.
OBJECT_STORE_BYTES = 300 * 2**20
QUIET = {"logging_level": logging.CRITICAL, "log_to_driver": False}
PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Binds every port to loopback, on Linux too.
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # It prints a stack dump on a plain SIGTERM.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # It would zip the working directory, footage and all.
}


def will_start_ray() -> bool:
    """Or else a run joins a Ray that is there already."""
    is_running = (ray := sys.modules.get("ray")) and ray.is_initialized()
    return not is_running and os.environ.get("RAY_ADDRESS", "local") == "local"


@contextmanager
def ray_session(cpus: int | None = None, use_gpus: bool = True) -> Iterator[None]:
    """A Ray that the caller has already started is used as it is, and left running."""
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
    # Even with usage reports off, Ray probes cloud metadata addresses unless it finds this file
    # in its home. Workers get the real home back, for ~/.aws and the model cache.
    real_home = str(Path.home())
    home = stack.enter_context(tempfile.TemporaryDirectory(prefix="vad-ray-"))
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    with _environment({"HOME": home}):
        ray.init(
            address="local",
            num_cpus=cpus,
            num_gpus=None if use_gpus else 0,
            object_store_memory=OBJECT_STORE_BYTES,
            include_dashboard=False,
            runtime_env={"env_vars": {"HOME": real_home}},
            **QUIET,
        )


def _join(address: str) -> None:
    import ray

    if address.startswith("http"):
        raise InputError(
            f"RAY_ADDRESS={address}: is a dashboard's; use `ray job submit`, or HOST:6379"
        )
    try:
        ray.init(address=address, **QUIET)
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
