"""Runs, and the groups of them that share one compiled program."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmsg.engine.trainer import Trainer


class Run(NamedTuple):
    number: int
    seed: int
    trainer: Trainer

    @property
    def env_steps(self) -> int:
        return self.trainer.updates * self.trainer.steps_per_update


def groups(runs: Iterable[Run]) -> list[list[Run]]:
    """Runs that differ only in their seeds and traced settings, and that are equally long."""
    grouped = defaultdict(list)
    for run in runs:
        leaves, structure = jax.tree.flatten(run.trainer)
        grouped[structure, tuple(map(np.shape, leaves)), run.trainer.updates].append(run)
    return list(grouped.values())


def stack(trees: Sequence[Any], size: int) -> Any:
    """`trees` along a new first axis, with the last repeated to fill `size` places."""
    padded = [*trees, *[trees[-1]] * (size - len(trees))]

    def join(*leaves: Any) -> np.ndarray:
        joined = np.stack(leaves)
        return joined.astype(jax.dtypes.canonicalize_dtype(joined.dtype))

    return jax.tree.map(join, *padded)
