"""Runs, and the groups of them that share one compiled program."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmsg.core.batching import vmap_leading
from jaxmsg.core.trainer import Trainer


class Run(NamedTuple):
    number: int
    seed: int
    trainer: Trainer

    @property
    def env_steps(self) -> int:
        return self.trainer.updates * self.trainer.steps_per_update


class Trainers(NamedTuple):
    """A wave's trainers, as two trees that each have None where the other has a leaf.

    `own` is stacked along a first axis of runs. `shared` holds, once, the arrays that all the runs have in
    common, such as a data set.
    """

    own: Any
    shared: Any

    def map(self, function: Callable[..., Any], *batched: Any) -> Any:
        """Call `function(trainer, *rows)` for each run."""

        def call(own: Any, *rows: Any) -> Any:
            trainer = jax.tree.map(
                lambda mine, ours: ours if mine is None else mine, own, self.shared, is_leaf=_is_none
            )
            return function(trainer, *rows)

        return vmap_leading(call, self.own, *batched)


def groups(runs: Iterable[Run]) -> list[list[Run]]:
    """Runs that differ only in their seeds and traced settings, and that are equally long."""
    grouped = defaultdict(list)
    for run in runs:
        grouped[program_key(run.trainer), run.trainer.updates].append(run)
    return list(grouped.values())


def program_key(trainer: Trainer) -> Hashable:
    """Equal for trainers that one compiled program serves."""
    leaves, structure = jax.tree.flatten(trainer)
    return structure, tuple(map(np.shape, leaves))


def shared_arrays(trainers: Sequence[Trainer]) -> Any:
    """The arrays that are equal in all of `trainers`, with None for every other leaf.

    Lone numbers are never shared, so that one program serves every sweep over them.
    """

    def common(first: Any, *others: Any) -> np.ndarray | None:
        distinct = {id(other): other for other in others if other is not first}.values()
        if np.ndim(first) and all(np.array_equal(first, other) for other in distinct):
            return _for_jax(np.asarray(first))
        return None

    return jax.tree.map(common, *trainers)


def without(trainer: Trainer, shared: Any) -> Any:
    return jax.tree.map(lambda ours, leaf: leaf if ours is None else None, shared, trainer, is_leaf=_is_none)


def stack(trees: Sequence[Any], size: int) -> Any:
    """`trees` along a new first axis, with the last repeated to fill `size` places."""
    padded = [*trees, *[trees[-1]] * (size - len(trees))]
    return jax.tree.map(lambda *leaves: _for_jax(np.stack(leaves)), *padded)


def _for_jax(array: np.ndarray) -> np.ndarray:
    return array.astype(jax.dtypes.canonicalize_dtype(array.dtype), copy=False)


def _is_none(leaf: Any) -> bool:
    return leaf is None
