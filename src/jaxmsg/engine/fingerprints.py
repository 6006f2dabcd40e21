"""What a trainer's results depend on, read from its traced program."""

import hashlib
from collections.abc import Hashable, Sequence
from typing import Any

import jax
import numpy as np
from jax.interpreters.partial_eval import dce_jaxpr
from jax.sharding import Mesh, PartitionSpec

from jaxmsg.core.errors import tracing
from jaxmsg.core.trainer import Trainer
from jaxmsg.engine import loop
from jaxmsg.engine.sweep import Trainers, program_key, stack


def fingerprints(trainers: Sequence[Trainer], devices: Sequence[Any]) -> list[Hashable]:
    """Two trainers have the same fingerprint only if they differ in nothing that training or scoring reads.

    That is: the program is the same, and so is every number and array that reaches one of its outputs.
    Tracing for the `devices` that will train lets JAX use the same traces again.
    """
    keys = [program_key(trainer) for trainer in trainers]
    traced = {
        key: _trace(trainer, devices) for key, trainer in dict(zip(keys, trainers, strict=True)).items()
    }
    # Lowering is slow, and with one program there is nothing to tell apart.
    programs = {key: len(traced) > 1 and hash(each.lower().as_text()) for key, each in traced.items()}
    read = {
        key: dce_jaxpr(each.jaxpr.jaxpr, [True] * len(each.jaxpr.out_avals))[1]
        for key, each in traced.items()
    }
    digests: dict[int, bytes] = {}  # settings share their data sets, which are hashed once

    def digest(leaf: Any) -> bytes:
        if id(leaf) not in digests:
            digests[id(leaf)] = hashlib.sha256(np.ascontiguousarray(leaf).data).digest()
        return digests[id(leaf)]

    return [
        (
            programs[key],
            *(digest(leaf) for leaf, used in zip(jax.tree.leaves(trainer), read[key], strict=False) if used),
            *(trainer.updates, trainer.evaluations, trainer.steps_per_update, *trainer.milestones()),
        )
        for key, trainer in zip(keys, trainers, strict=True)
    ]


def _trace(trainer: Trainer, devices: Sequence[Any]) -> Any:
    def run(own: Any, seeds: jax.Array) -> Any:
        return loop.every_stage(Trainers(own, jax.tree.map(lambda _: None, own)), seeds)

    mesh, by_run = Mesh(np.array(devices), ("runs",)), PartitionSpec("runs")
    shapes = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct((len(devices), *leaf.shape[1:]), leaf.dtype),
        stack([(trainer, np.uint32(0))], 1),
    )
    sharded = jax.shard_map(run, mesh=mesh, in_specs=by_run, out_specs=by_run, check_vma=False)
    with tracing():
        return jax.jit(sharded).trace(*shapes)
