"""The loop, compiled for a mesh of devices and sized to fit their memory."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
import psutil
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxmsg.engine import loop
from jaxmsg.engine.sweep import Run, stack
from jaxmsg.engine.trainer import Trainer
from jaxmsg.errors import InputError

_RUNS, _SHARED = PartitionSpec("runs"), PartitionSpec()
_USABLE_MEMORY = 0.8


class Hardware(NamedTuple):
    """`memory` is bytes for each device, or for all of them together if they share it, as cores do."""

    devices: Sequence[Any]
    memory: int
    shared_memory: bool
    options: dict[str, Any]

    @classmethod
    def detect(cls, deterministic: bool = False) -> "Hardware":
        options = {"xla_gpu_deterministic_ops": True} if deterministic else {}
        if jax.default_backend() == "cpu":
            return cls(jax.devices(), psutil.virtual_memory().total, True, options)
        # Some allocators report no limit; then an out-of-memory error from the compiler is the guide.
        limit = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 2**60)
        return cls(jax.devices(), limit, False, options)


class Program:
    """Trains a *wave* of runs at once: `lanes` of them, vmapped, on each of `devices`."""

    def __init__(self, trainer: Trainer, devices: Sequence[Any], lanes: int, options: dict[str, Any]) -> None:
        self.devices, self.lanes, self.width = devices, lanes, len(devices) * lanes
        self._mesh = Mesh(np.array(devices), ("runs",))

        def lower(function: Any, specs: tuple[PartitionSpec, ...], *arguments: Any, **how: Any) -> Any:
            sharded = jax.shard_map(
                function, mesh=self._mesh, in_specs=specs, out_specs=_RUNS, check_vma=False
            )
            placed = [NamedSharding(self._mesh, spec) for spec in specs]
            shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), arguments)
            return jax.jit(sharded, in_shardings=placed, out_shardings=placed[0], **how).lower(*shapes)

        trainers, count = stack([trainer], self.width), np.int32(0)
        marks = np.zeros(trainer.evaluations + 1, np.int32)
        with ThreadPoolExecutor() as pool:
            start = lower(loop.start, (_RUNS, _RUNS), trainers, np.zeros(self.width, np.uint32))
            compiling = [pool.submit(start.compile, options)]
            self.carry_shape = carry = start.out_info
            specs = (_RUNS, _RUNS, _SHARED, _SHARED, _SHARED)
            advance = lower(loop.advance, specs, trainers, carry, marks, count, count, donate_argnums=1)
            compiling.append(pool.submit(advance.compile, options))
            compiling.append(
                pool.submit(lower(loop.finish, (_RUNS, _RUNS), trainers, carry).compile, options)
            )
            self.start, self.advance, self.finish = (job.result() for job in compiling)

    @property
    def device_bytes(self) -> int:
        """The most that one device holds at a time."""
        uses = (compiled.memory_analysis() for compiled in (self.start, self.advance, self.finish))
        return max(
            use.argument_size_in_bytes + use.output_size_in_bytes + use.temp_size_in_bytes for use in uses
        )

    def place(self, tree: Any) -> Any:
        """Spread host arrays over the mesh along their first axis."""
        sharding = NamedSharding(self._mesh, _RUNS)
        return jax.tree.map(
            lambda leaf: jax.make_array_from_callback(leaf.shape, sharding, leaf.__getitem__), tree
        )


def compile_to_fit(runs: Sequence[Run], hardware: Hardware) -> Program:
    """The widest program for these runs that fits in memory.

    A core takes one run at a time, which is faster there than vmap and makes one program serve any
    number of seeds. An accelerator takes its whole share, or an even part of it.
    """
    # XLA rounds a little differently on a mesh of one, so on a CPU a lone run gets an idle twin.
    wanted = max(len(runs), 2 if hardware.shared_memory else 1)
    devices = hardware.devices if jax.process_count() > 1 else hardware.devices[:wanted]
    share = math.ceil(len(runs) / len(devices))
    lanes = 1 if hardware.shared_memory else share
    while True:
        try:
            program = Program(runs[0].trainer, devices, lanes, hardware.options)
            sharers = sum(device.process_index == 0 for device in devices) if hardware.shared_memory else 1
            load = program.device_bytes * sharers / (_USABLE_MEMORY * hardware.memory)
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
            load = 2
        if load <= 1:
            return program
        if lanes > 1:
            waves = math.ceil(share / max(1, int(lanes / load)))
            lanes = math.ceil(share / waves)
        elif hardware.shared_memory and jax.process_count() == 1 and len(devices) >= load:
            devices = devices[: int(len(devices) / load)]
        else:
            raise InputError(
                f"one run does not fit in {hardware.memory / 2**30:.1f} GiB of memory; "
                "use fewer episodes or smaller networks"
            )
