"""Joins the training workers of one machine without opening a port to the network."""

import os
import sys
import uuid
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import ray
from ray.train.torch.config import TorchConfig, _set_torch_distributed_env_vars, _TorchBackend
from torch import distributed

LOOPBACK = "lo" if sys.platform == "linux" else "lo0"


def torch_config(scratch: str, has_gpus: bool) -> TorchConfig:
    """The workers' torch settings. On one machine, they rendezvous through a file in `scratch`.

    torch's usual TCP store would listen on every network interface.
    """
    backend = "nccl" if has_gpus and sys.platform != "win32" else "gloo"  # Windows has no NCCL.
    is_private = all(node["NodeManagerAddress"] == "127.0.0.1" for node in ray.nodes())
    if is_private:
        return _PrivateConfig(backend=backend, scratch=scratch)
    return TorchConfig(backend=backend)


@dataclass
class _PrivateConfig(TorchConfig):
    scratch: str = ""

    @property
    def backend_cls(self) -> type:
        return _PrivateBackend


class _PrivateBackend(_TorchBackend):
    def on_start(self, worker_group: Any, backend_config: _PrivateConfig) -> None:
        backend = backend_config.backend
        rendezvous = Path(backend_config.scratch, uuid.uuid4().hex)  # New for each restart.
        size, timeout_s = len(worker_group), backend_config.timeout_s
        worker_group.execute(_set_torch_distributed_env_vars)
        ray.get(
            [
                worker_group.execute_single_async(
                    rank, _join, backend, rendezvous, rank, size, timeout_s
                )
                for rank in range(size)
            ]
        )


def _join(backend: str, rendezvous: Path, rank: int, size: int, timeout_s: int) -> None:
    if sys.platform != "win32":
        os.environ.update(GLOO_SOCKET_IFNAME=LOOPBACK, NCCL_SOCKET_IFNAME=LOOPBACK)
    os.environ.setdefault("TORCH_NCCL_ASYNC_ERROR_HANDLING", "1")
    store = distributed.FileStore(str(rendezvous), size)
    distributed.init_process_group(
        backend, store=store, rank=rank, world_size=size, timeout=timedelta(seconds=timeout_s)
    )
