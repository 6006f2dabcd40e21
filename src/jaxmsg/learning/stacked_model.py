"""The networks of a team: one that all agents share, or one each."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxmsg.core.batching import choose, vmap_leading
from jaxmsg.learning.models import Model, Weights


@dataclasses.dataclass(frozen=True)
class StackedModel:
    """Weights are stacked along a first axis of `copies`: 1, or the number of agents."""

    model: Model
    copies: int

    def init(self, key: Array) -> Weights:
        return vmap_leading(self.model.init, jax.random.split(key, self.copies))

    def over(self, function: Callable[..., tuple[Any, Any]], per_copy: Any, *per_agent: Any) -> Any:
        """Call `function(copy's part, *rows)`, which returns the same two kinds, on arrays [A, N, ...].

        Agents that share a copy become further rows for it: one large product beats several small.
        """
        agents = len(jax.tree.leaves(per_agent)[0])
        rows = jax.tree.map(lambda leaf: _regroup(leaf, self.copies), per_agent)
        per_copy, rows = vmap_leading(function, per_copy, *rows)
        return per_copy, jax.tree.map(lambda leaf: _regroup(leaf, agents), rows)

    def caller(self, parameters: Array) -> Callable[..., Any]:
        """`call(method, *inputs)` runs a method of every agent's network on arrays [A, N, ...]."""
        variables = self.model.unflatten(parameters)

        def call(method: str | Callable[..., Any], *inputs: Any) -> Any:
            def run(own: Any, *rows: Any) -> tuple[None, Any]:
                return None, self.model.run(own, *rows, method=method)

            return self.over(run, variables, *inputs)[1]

        return call

    def apply_gradient(self, weights: Weights, gradients: Array, learns: np.ndarray) -> Weights:
        """A copy that serves none of the agents in `learns` [A] stays as it is, with its optimiser."""
        stepped = vmap_leading(self.model.apply_gradient, weights, gradients)
        moves = learns.reshape(self.copies, -1).any(axis=1)
        return stepped if moves.all() else choose(moves, stepped, weights)


def _regroup(leaf: Array, groups: int) -> Array:
    return leaf.reshape(groups, leaf.shape[0] * leaf.shape[1] // groups, *leaf.shape[2:])
