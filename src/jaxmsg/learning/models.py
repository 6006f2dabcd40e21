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

from jaxmsg.core.precision import network_precision
from jaxmsg.learning.learner import LayerWise


class Weights(NamedTuple):
    """Parameters are one flat vector: the optimiser is then a few large operations, not many small."""

    parameters: Array
    optimiser: optax.OptState
    target: Array | None


class ForwardPass(NamedTuple):
    """One forward pass, and the learning step that can follow it.

    `target_outputs` are those to bootstrap from: the target network's, if there is one. `ascend` takes
    an objective's derivative by `outputs`.
    """

    outputs: Array
    target_outputs: Array
    ascend: Callable[[Array], Weights]


@dataclasses.dataclass(frozen=True)
class Model:
    """Built afresh inside a traced function, since its rates may be tracers.

    `example` has the shape of the network's input, or is a tuple of the shapes of several.
    """

    network: nn.Module
    example: Any
    optimiser: optax.GradientTransformation
    target_rate: Any = None

    def variables(self, key: Array) -> Any:
        return self.network.init(key, *map(jnp.zeros_like, jax.tree.leaves(self.example)))

    def init(self, key: Array) -> Weights:
        parameters, _ = ravel_pytree(self.variables(key)["params"])
        target = None if self.target_rate is None else parameters
        return Weights(parameters, self.optimiser.init(self._for_optimiser(parameters)), target)

    @property
    def size(self) -> int:
        return sum(map(math.prod, _parameter_shapes(self.network, self.example)[0]))

    def unflatten(self, flat: Array) -> Any:
        """The network's variables. Leading axes of `flat` are kept."""
        shapes, structure = _parameter_shapes(self.network, self.example)
        parts = jnp.split(flat, np.cumsum([math.prod(shape) for shape in shapes[:-1]], dtype=int), axis=-1)
        leaves = (part.reshape(*flat.shape[:-1], *shape) for part, shape in zip(parts, shapes, strict=True))
        return {"params": structure.unflatten(leaves)}

    def apply(self, flat: Array, *inputs: Any, **options: Any) -> Any:
        return self.run(self.unflatten(flat), *inputs, **options)

    def run(self, variables: Any, *inputs: Any, **options: Any) -> Any:
        with network_precision():
            return self.network.apply(variables, *inputs, **options)

    def __call__(self, weights: Weights, *inputs: Any, **options: Any) -> Any:
        return self.apply(weights.parameters, *inputs, **options)

    def apply_gradient(self, weights: Weights, gradient: Array) -> Weights:
        gradient, parameters = map(self._for_optimiser, (gradient, weights.parameters))
        step, optimiser = self.optimiser.update(gradient, weights.optimiser, parameters)
        target: Any
        parameters, target = weights.parameters + ravel_pytree(step)[0], weights.target
        if target is not None:
            target = optax.incremental_update(parameters, target, self.target_rate)
        return Weights(parameters, optimiser, target)

    def forward(
        self, weights: Weights, inputs: Array, head: Callable[[Array], Array] = jnp.asarray
    ) -> ForwardPass:
        """Run the network, followed by `head`."""
        outputs, pull_back = jax.vjp(lambda flat: head(self.apply(flat, inputs)), weights.parameters)
        target_outputs = outputs if weights.target is None else head(self.apply(weights.target, inputs))
        return ForwardPass(
            outputs, target_outputs, lambda direction: self.apply_gradient(weights, -pull_back(direction)[0])
        )

    def _for_optimiser(self, flat: Array) -> Any:
        return self.unflatten(flat)["params"] if isinstance(self.optimiser, LayerWise) else flat


@functools.cache
def _parameter_shapes(network: nn.Module, example: Any) -> tuple[list[tuple[int, ...]], Any]:
    variables = jax.eval_shape(lambda xs: network.init(jax.random.key(0), *xs), jax.tree.leaves(example))
    leaves, structure = jax.tree.flatten(variables["params"])
    return [leaf.shape for leaf in leaves], structure
