"""The loop, compiled for a mesh of devices."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxmsg.core.errors import tracing
from jaxmsg.core.trainer import Trainer
from jaxmsg.engine import loop
from jaxmsg.engine.hosts import agree
from jaxmsg.engine.sweep import Trainers, shared_arrays, stack, without

_RUNS, _SHARED = PartitionSpec("runs"), PartitionSpec()
# A small state is set up in milliseconds however it is compiled, and optimising that takes seconds.
_SMALL_STATE_BYTES, _UNOPTIMISED = 2**23, {"xla_backend_optimization_level": 0}


class OutOfMemory(Exception):
    """A device of some process had too little memory."""


@contextlib.contextmanager
def watching_memory() -> Iterator[None]:
    """Raises OutOfMemory in every process if one ran out. Work that was started must be waited for inside."""
    exhausted = False
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:  # JAX raises either
        if not (exhausted := "RESOURCE_EXHAUSTED" in str(error) or "Out of memory" in str(error)):
            raise
    if agree(exhausted)[0]:
        raise OutOfMemory


class Program:
    """Trains a *wave* of a group's runs at once: `runs_per_device` of them, vmapped, on each of `devices`."""

    def __init__(
        self, group: Sequence[Trainer], devices: Sequence[Any], runs_per_device: int, options: dict[str, Any]
    ) -> None:
        self.devices, self.runs_per_device = devices, runs_per_device
        self.width = len(devices) * runs_per_device
        self._mesh, self._shared = Mesh(np.array(devices), ("runs",)), shared_arrays(group)

        def lower(function: Any, specs: tuple[Any, ...], *arguments: Any, **how: Any) -> Any:
            sharded = jax.shard_map(
                function, mesh=self._mesh, in_specs=specs, out_specs=_RUNS, check_vma=False
            )
            placed, by_run = jax.tree.map(lambda spec: NamedSharding(self._mesh, spec), (specs, _RUNS))
            shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), arguments)
            with tracing():
                return jax.jit(sharded, in_shardings=placed, out_shardings=by_run, **how).lower(*shapes)

        own = jax.tree.map(
            lambda leaf: np.broadcast_to(leaf, (self.width, *leaf.shape[1:])),
            stack([without(group[0], self._shared)], 1),
        )
        trainers, split = Trainers(own, self._shared), Trainers(_RUNS, _SHARED)
        marks, count = np.zeros(group[0].evaluations + 1, np.int32), np.int32(0)
        on_cpu = devices[0].platform == "cpu"
        # A GPU's compiler times kernels on the card, and can stall if two threads do so at once.
        with watching_memory(), ThreadPoolExecutor(3 if on_cpu else 1) as pool:
            start = lower(loop.start, (split, _RUNS), trainers, np.zeros(self.width, np.uint32))
            self.carry_shape = carry = start.out_info
            brief = on_cpu and self.state_bytes < _SMALL_STATE_BYTES * len(devices)
            compiling = [pool.submit(start.compile, options | (_UNOPTIMISED if brief else {}))]
            specs = (split, _RUNS, _SHARED, _SHARED, _SHARED)
            advance = lower(loop.advance, specs, trainers, carry, marks, count, count, donate_argnums=1)
            compiling.append(pool.submit(advance.compile, options))
            compiling.append(
                pool.submit(lower(loop.finish, (split, _RUNS), trainers, carry).compile, options)
            )
            self.start, self.advance, self.finish = (job.result() for job in compiling)

    @property
    def device_bytes(self) -> int:
        """The most that one device holds at a time. A donated buffer counts once."""
        uses = (compiled.memory_analysis() for compiled in (self.start, self.advance, self.finish))
        return max(
            use.argument_size_in_bytes
            + use.output_size_in_bytes
            - use.alias_size_in_bytes
            + use.temp_size_in_bytes
            for use in uses
        )

    @property
    def state_bytes(self) -> int:
        """Of a whole wave."""
        return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(self.carry_shape))

    def place(self, trees: Sequence[Any]) -> Any:
        """One tree of host arrays for each run of a wave, stacked and spread over the mesh."""
        return self._place(stack(trees, self.width), _RUNS)

    def place_trainers(self, trainers: Sequence[Trainer]) -> Trainers:
        own = self.place([without(trainer, self._shared) for trainer in trainers])
        return Trainers(own, self._placed_shared)

    @functools.cached_property
    def _placed_shared(self) -> Any:
        return self._place(self._shared, _SHARED)

    def _place(self, tree: Any, spec: PartitionSpec) -> Any:
        sharding = NamedSharding(self._mesh, spec)
        return jax.tree.map(
            lambda leaf: jax.make_array_from_callback(leaf.shape, sharding, leaf.__getitem__), tree
        )
