"""Mapping over a leading axis of runs or of agents."""

from collections.abc import Callable
from typing import Any

import jax


def each(function: Callable[..., Any], *batched: Any) -> Any:
    """`jax.vmap`, except that an axis of one is squeezed: batched kernels are slow on a CPU."""
    if len(jax.tree.leaves(batched)[0]) > 1:
        return jax.vmap(function)(*batched)
    return jax.tree.map(lambda leaf: leaf[None], function(*row(batched, 0)))


def row(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)
