"""Several processes, usually on several hosts, that train one sweep in step."""

import atexit
import contextlib
import functools
import ipaddress
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxmsg.core.errors import InputError
from jaxmsg.engine.runtime import prepare

# Every message has the same size, so that one process can tell another of a failure wherever that one waits.
_MESSAGE_NUMBERS = 3
_WORKING, _FAILED, _LEAVING = np.eye(3, dtype=np.int32)


def join_hosts(coordinator: str | None = None, processes: int | None = None, rank: int | None = None) -> None:
    """Join the other processes of a job. Under SLURM, Open MPI or on a TPU pod, give no arguments."""
    given = [value is not None for value in (coordinator, processes, rank)]
    if any(given) and not all(given):
        raise InputError("give the coordinator, the number of processes and the rank together, or none")
    if coordinator is not None and not re.fullmatch(r".+:\d+", coordinator):
        raise InputError(f"the coordinator must be HOST:PORT, not {coordinator!r}")
    prepare()
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    try:
        jax.distributed.initialize(
            coordinator, processes, rank, coordinator_bind_address=bind_address(coordinator, os.environ)
        )
    except (ValueError, RuntimeError) as error:
        raise InputError(f"could not join the other processes: {error}") from None
    if (gpus := own_gpus(os.environ)) is not None:
        for platform in ("cuda", "rocm"):
            jax.config.update(f"jax_{platform}_visible_devices", gpus)
    agree()  # the first exchange opens the connections, and gives up soon if a process is late
    atexit.register(_leave_together)


def bind_address(coordinator: str | None, environment: Mapping[str, str]) -> str | None:
    """Where rank 0 listens. None leaves it to JAX: the address in its variable, or else every interface.

    A host's own name often resolves to loopback there, so only a number or `localhost` is taken as given.
    """
    if coordinator is None or "JAX_COORDINATOR_BIND_ADDRESS" in environment:
        return None
    host = coordinator.rpartition(":")[0]
    with contextlib.suppress(ValueError):
        ipaddress.ip_address(host.strip("[]"))
        return coordinator
    return coordinator if host.lower() == "localhost" else None


def own_gpus(environment: Mapping[str, str]) -> str | None:
    """The visible GPUs that this task takes, or None to leave the choice to JAX.

    Under SLURM or Open MPI, JAX takes only the one with the task's number. That idles the others, and finds
    none if the scheduler shows each task just its own.
    """
    place, tasks = local_tasks(environment)
    visible = len(environment.get("CUDA_VISIBLE_DEVICES", "").replace(",", " ").split())
    if "JAX_LOCAL_DEVICE_IDS" in environment:
        return None
    if tasks == 1 or "SLURM_GPUS_PER_TASK" in environment or 0 < visible < tasks:
        return "all"
    return ",".join(map(str, range(place, visible, tasks))) or None


def local_tasks(environment: Mapping[str, str]) -> tuple[int, int]:
    """This task's place among those that the scheduler started on this host, and their number."""
    if "OMPI_COMM_WORLD_LOCAL_SIZE" in environment:
        return int(environment["OMPI_COMM_WORLD_LOCAL_RANK"]), int(environment["OMPI_COMM_WORLD_LOCAL_SIZE"])
    if "SLURM_STEP_TASKS_PER_NODE" not in environment:
        return 0, 1
    spans = re.findall(r"(\d+)(?:\(x(\d+)\))?", environment["SLURM_STEP_TASKS_PER_NODE"])  # as in 4(x2),1
    by_node = [int(tasks) for tasks, nodes in spans for _ in range(int(nodes or 1))]
    return int(environment["SLURM_LOCALID"]), by_node[int(environment["SLURM_NODEID"])]


def leads() -> bool:
    """Whether this is the one process that writes and reports."""
    return jax.process_index() == 0


def agree(*numbers: int) -> list[int]:
    """The largest of each number over all processes, so that they take every branch together."""
    if jax.process_count() == 1:
        return list(numbers)
    (_, failed, leaving), largest = _exchange(_WORKING, *numbers)
    if failed or leaving:
        raise InputError(f"stopping, because another process {'failed' if failed else 'has ended'}")
    return largest[: len(numbers)]


@contextlib.contextmanager
def together() -> Iterator[None]:
    """The processes wait for each other at the end of this block, and all stop if one of them failed."""
    try:
        yield
    except Exception:
        if jax.process_count() > 1:
            _exchange(_FAILED)
        raise
    agree()


def fetch(tree: Any) -> Any:
    """Sharded arrays as whole NumPy arrays. With several processes, all of them must call this."""
    if jax.process_count() == 1:
        return jax.device_get(tree)
    return multihost_utils.process_allgather(tree, tiled=True)


def _leave_together() -> None:
    """JAX aborts the whole job if its processes exit over five minutes apart, as when rank 0 uploads."""
    with contextlib.suppress(jax.errors.JaxRuntimeError, ValueError):  # a process was killed
        while jax.distributed.is_initialized() and _exchange(_LEAVING)[0] != _LEAVING.tolist():
            pass


def _exchange(status: np.ndarray, *numbers: int) -> tuple[list[int], list[int]]:
    """Which statuses any process has, and the largest of each number."""
    message = np.array([*status, *numbers, *[0] * (_MESSAGE_NUMBERS - len(numbers))], np.int32)
    by_device, largest = _reduction()
    messages = jax.make_array_from_callback(
        (jax.device_count(), len(message)), by_device, lambda _: message[None]
    )
    found = np.asarray(largest(messages).addressable_data(0)).tolist()
    return found[: len(status)], found[len(status) :]


@functools.cache
def _reduction() -> tuple[NamedSharding, Callable[[jax.Array], jax.Array]]:
    # Over devices and not processes: JAX's own gathering needs every host to have equally many.
    mesh = Mesh(np.array(jax.devices()), ("devices",))
    largest = jax.jit(lambda rows: rows.max(axis=0), out_shardings=NamedSharding(mesh, PartitionSpec()))
    return NamedSharding(mesh, PartitionSpec("devices")), largest
