"""The devices of a job, and the widest program that fits on them."""

import math
import os
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax

from jaxmsg.core.errors import InputError
from jaxmsg.engine.hosts import agree, local_tasks
from jaxmsg.engine.limits import usable_memory
from jaxmsg.engine.program import OutOfMemory, Program
from jaxmsg.engine.sweep import Run

_USABLE_MEMORY = 0.8
# To save a wave, the host holds its state as fetched, as stacked, and as last saved.
_HOST_COPIES = 3
_MEBIBYTE, _NO_LIMIT = 2**20, 2**50


class Hardware(NamedTuple):
    """Memory is in bytes. `device_memory` is None for CPU cores, which share the host's.

    `runs_per_device` is the most runs that a device takes at once; None chooses by the kind of device.
    """

    devices: Sequence[Any]
    host_memory: int
    device_memory: int | None = None
    runs_per_device: int | None = None
    deterministic: bool = False

    @classmethod
    def detect(cls, deterministic: bool = False, runs_per_device: int | None = None) -> "Hardware":
        host = usable_memory() // local_tasks(os.environ)[1]
        # Some allocators report no limit; then running out of memory is the guide.
        device = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", _NO_LIMIT)
        # Every process must plan the same waves, so all take the smallest host's figures.
        host, device = (-least * _MEBIBYTE for least in agree(-(host // _MEBIBYTE), -(device // _MEBIBYTE)))
        on_cpu = jax.default_backend() == "cpu"
        return cls(jax.devices(), host, None if on_cpu else device, runs_per_device, deterministic)

    @property
    def options(self) -> dict[str, Any]:
        """For the compiler."""
        return {"xla_gpu_deterministic_ops": True} if self.deterministic else {}

    def load(self, program: Program) -> float:
        """The share of the usable memory that `program` needs, on a device or on the host."""
        host, device = _HOST_COPIES * program.state_bytes, 0.0
        if self.device_memory is None:
            cores = max(Counter(core.process_index for core in program.devices).values())
            host += cores * program.device_bytes
        else:
            device = program.device_bytes / self.device_memory
        return max(device, host / self.host_memory) / _USABLE_MEMORY


def devices_for(runs: int, devices: Sequence[Any]) -> Sequence[Any]:
    """With several processes, all take part."""
    # XLA rounds a little differently on a mesh of one, so on a CPU a lone run gets an idle twin.
    fewest = 2 if devices[0].platform == "cpu" else 1
    return devices[: max(runs, fewest)] if jax.process_count() == 1 else devices


def compile_to_fit(runs: Sequence[Run], hardware: Hardware, too_wide: Program | None = None) -> Program:
    """The widest program for these runs that fits in memory, and is narrower than one that proved `too_wide`.

    By default a core takes one run at a time, which is faster there than vmap and makes one program serve
    any number of seeds. An accelerator takes its whole share, or an even part of it.
    """
    on_cpu, alone = hardware.device_memory is None, jax.process_count() == 1
    devices = devices_for(len(runs), hardware.devices)
    most, load = hardware.runs_per_device or (1 if on_cpu else len(runs)), 0.0
    if too_wide:
        devices, most, load = too_wide.devices, too_wide.runs_per_device, 2.0
    while True:
        if load > 1 and most > 1:
            most = max(1, int(most / load))
        elif load > 1 and on_cpu and alone and len(devices) >= load:
            devices = devices[: int(len(devices) / load)]
        elif load > 1:
            memory = min(hardware.host_memory, hardware.device_memory or _NO_LIMIT)
            raise InputError(
                f"one run does not fit in {memory / 2**30:.1f} GiB of memory; "
                "use fewer episodes or smaller networks"
            )
        share = math.ceil(len(runs) / len(devices))
        most = math.ceil(share / math.ceil(share / most))  # waves of equal size waste the least
        try:
            program = Program([run.trainer for run in runs], devices, most, hardware.options)
        except OutOfMemory:
            load = 2.0
            continue
        if (load := hardware.load(program)) <= 1:
            return program
