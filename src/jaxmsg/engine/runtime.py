"""Process-wide set-up: CPU devices, the compilation cache, and joining other hosts."""

import contextlib
import functools
import os
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxmsg.errors import InputError
from jaxmsg.files import cache_folder

_LARGEST_CACHE_BYTES = 2**31


@functools.cache
def prepare() -> None:
    """Make each CPU core a device and keep compiled programs on disk. A user's own JAX settings win."""
    chosen = jax.config.jax_num_cpu_devices >= 0 or "device_count" in os.environ.get("XLA_FLAGS", "")  # type: ignore[attr-defined]
    if not chosen:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        with contextlib.suppress(RuntimeError):  # JAX is already running, and its devices are fixed
            jax.config.update("jax_num_cpu_devices", cores)
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        with contextlib.suppress(OSError):  # a read-only home costs only the cache
            (folder := cache_folder() / "compiled").mkdir(parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_compilation_cache_max_size", _LARGEST_CACHE_BYTES)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def join_hosts(coordinator: str | None = None, processes: int | None = None, rank: int | None = None) -> None:
    """Join the other processes of a job. Under SLURM, Open MPI or on a TPU pod, give no arguments."""
    given = [value is not None for value in (coordinator, processes, rank)]
    if any(given) and not all(given):
        raise InputError("give the coordinator, the number of processes and the rank together, or none")
    prepare()
    try:
        jax.distributed.initialize(coordinator, processes, rank, coordinator_bind_address=coordinator)
    except (ValueError, RuntimeError) as error:
        raise InputError(f"could not join the other processes: {error}") from None


def leads() -> bool:
    """Whether this is the one process that writes and reports."""
    return jax.process_index() == 0


def agree(*numbers: int) -> list[int]:
    """The largest of each number over all processes, so that they take every branch together."""
    if jax.process_count() == 1:
        return list(numbers)
    return multihost_utils.process_allgather(np.array(numbers, np.int32)).max(axis=0).tolist()


@contextlib.contextmanager
def leader_first() -> Iterator[None]:
    """The other processes wait here for the leader, and stop if it failed."""
    try:
        yield
    except Exception:
        agree(1)
        raise
    if agree(0)[0]:
        raise InputError("stopping, because the process of rank 0 failed")


def fetch(tree: Any) -> Any:
    """Sharded arrays as whole NumPy arrays. With several processes, all of them must call this."""
    if jax.process_count() == 1:
        return jax.device_get(tree)
    return multihost_utils.process_allgather(tree, tiled=True)
