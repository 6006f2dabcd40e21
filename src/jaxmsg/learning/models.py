"""A network joined to its optimiser."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree


class Weights(NamedTuple):
    """Parameters are one flat vector: the optimiser is then a few large operations, not many small."""

    parameters: Array
    optimiser: optax.OptState
    target: Array | None


class Pass(NamedTuple):
    """One forward pass, and the learning step that can follow it.

    `lagging` are the outputs to bootstrap from: the target network's, if there is one. `ascend` takes
    an objective's derivative by `outputs`.
    """

    outputs: Array
    lagging: Array
    ascend: Callable[[Array], Weights]


@dataclasses.dataclass(frozen=True)
class Model:
    """Built afresh inside a traced function, since its rates may be tracers."""

    network: nn.Module
    example: jax.ShapeDtypeStruct
    optimiser: optax.GradientTransformation
    target_rate: float | None = None

    def init(self, key: Array) -> Weights:
        parameters, _ = ravel_pytree(self.network.init(key, jnp.zeros_like(self.example)))
        target = None if self.target_rate is None else parameters
        return Weights(parameters, self.optimiser.init(parameters), target)

    def __call__(self, weights: Weights, *inputs: Array, method: str | None = None) -> Any:
        return self._apply(weights.parameters, *inputs, method=method)

    def forward(self, weights: Weights, inputs: Array, head: Callable[[Array], Array] = jnp.asarray) -> Pass:
        """Run the network, followed by `head`."""
        outputs, pull_back = jax.vjp(lambda flat: head(self._apply(flat, inputs)), weights.parameters)

        def ascend(direction: Array) -> Weights:
            step, optimiser = self.optimiser.update(-pull_back(direction)[0], weights.optimiser)
            parameters, target = weights.parameters + step, weights.target
            if target is not None:
                target = target + self.target_rate * (parameters - target)
            return Weights(parameters, optimiser, target)

        lagging = outputs if weights.target is None else head(self._apply(weights.target, inputs))
        return Pass(outputs, lagging, ascend)

    def _apply(self, flat: Array, *inputs: Array, method: str | None = None) -> Any:
        shapes, structure = _parameter_shapes(self.network, self.example)
        parts = jnp.split(flat, np.cumsum([math.prod(shape) for shape in shapes[:-1]]))
        return self.network.apply(
            structure.unflatten(map(jnp.reshape, parts, shapes)), *inputs, method=method
        )


@functools.cache
def _parameter_shapes(network: nn.Module, example: jax.ShapeDtypeStruct) -> tuple[list[tuple[int, ...]], Any]:
    leaves, structure = jax.tree.flatten(
        jax.eval_shape(lambda x: network.init(jax.random.key(0), x), example)
    )
    return [leaf.shape for leaf in leaves], structure
