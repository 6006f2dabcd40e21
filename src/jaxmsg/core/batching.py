"""Mapping over a leading axis of runs or of agents."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def vmap_leading(function: Callable[..., Any], *batched: Any) -> Any:
    """`jax.vmap`, except that an axis of one is squeezed: batched kernels are slow on a CPU."""
    if len(jax.tree.leaves(batched)[0]) > 1:
        return jax.vmap(function)(*batched)
    return jax.tree.map(lambda leaf: leaf[None], function(*row(batched, 0)))


def row(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def merge_outer(values: Any) -> Any:
    """[X, Y, N, ...] as [Y, X x N, ...]."""
    return values.swapaxes(0, 1).reshape(values.shape[1], -1, *values.shape[3:])


def choose(first: Any, these: Any, those: Any) -> Any:
    """Rows of `these` where `first` [N] holds, and of `those` elsewhere."""
    return jax.tree.map(lambda a, b: jnp.where(first.reshape(-1, *[1] * (a.ndim - 1)), a, b), these, those)
