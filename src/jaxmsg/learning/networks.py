"""Networks over vectors of integer codes or of floats."""

import math
from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

Activation = Literal["relu", "tanh"]
# Up to this many one-hot inputs, a matrix product beats looking rows up.
_WIDEST_ONE_HOT = 96


def one_hot(codes: Array, sizes: tuple[int, ...]) -> Array:
    """Codes [..., k] as their one-hot vectors, side by side."""
    return jnp.concatenate([jax.nn.one_hot(codes[..., i], size) for i, size in enumerate(sizes)], axis=-1)


def _initializer(fan_in: int, gain: float) -> nn.initializers.Initializer:
    return nn.initializers.normal(gain / math.sqrt(fan_in))


class MLP(nn.Module):
    """Takes codes [..., k] below `sizes`, or floats; one-hot floats give what their codes give.

    A small `gain` in the last layer starts policies near uniform and critics near zero.
    Looking up the row of one code in 500 is 17 times as fast as flax's Dense on its one-hot vector.
    """

    sizes: tuple[int, ...] | None
    hidden: tuple[int, ...]
    outputs: int
    activation: Activation = "relu"
    gain: float = 0.1

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        values = inputs
        for layer, width in enumerate((*self.hidden, self.outputs)):
            last = layer == len(self.hidden)
            sizes = self.sizes if layer == 0 else None
            rows, active = (sum(sizes), len(sizes)) if sizes else (values.shape[-1],) * 2
            initializer = _initializer(active, self.gain if last else 1)
            kernel = self.param(f"kernel{layer}", initializer, (rows, width))
            if sizes is None or jnp.issubdtype(values.dtype, jnp.floating):
                values = values @ kernel
            elif rows <= _WIDEST_ONE_HOT:
                values = one_hot(values, sizes) @ kernel
            else:
                starts = np.cumsum((0, *sizes[:-1]))
                values = sum(kernel[values[..., i] + start] for i, start in enumerate(starts))  # type: ignore[assignment]
            values += self.param(f"bias{layer}", nn.initializers.zeros, (width,))
            if not last:
                values = getattr(nn, self.activation)(values)
        return values


class Mix(nn.Module):
    """A dense layer on the concatenation of `parts`, which may broadcast against each other.

    Each part is multiplied before it is broadcast: in a graph, once a node and not once an edge. That is
    3 times as fast as flax's Dense.
    """

    outputs: int

    @nn.compact
    def __call__(self, *parts: Array) -> Array:
        initializer = _initializer(sum(part.shape[-1] for part in parts), 1)
        total = self.param("bias", nn.initializers.zeros, (self.outputs,))
        for index, part in sorted(enumerate(parts), key=lambda item: item[1].size):
            total += part @ self.param(f"kernel{index}", initializer, (part.shape[-1], self.outputs))
        return total


class GRU(nn.Module):
    """A gated recurrent unit with two products where flax's has six, which makes it 1.1 times as fast."""

    @nn.compact
    def __call__(self, state: Array, *inputs: Array) -> Array:
        gates = 3 * state.shape[-1]
        reset, keep, new = jnp.split(Mix(gates)(*inputs), 3, axis=-1)
        own_reset, own_keep, own_new = jnp.split(Mix(gates)(state), 3, axis=-1)
        candidate = jnp.tanh(new + _gate(reset + own_reset) * own_new)
        return candidate + _gate(keep + own_keep) * (state - candidate)


def unroll(cell: nn.Module, state: Any, *sequences: Any) -> Any:
    """The states [T, ...] after each step of `state = cell(state, *inputs)`."""

    def step(cell: nn.Module, state: Any, *inputs: Any) -> tuple[Any, Any]:
        return (cell(state, *inputs),) * 2

    return nn.scan(step, variable_broadcast="params", split_rngs={"params": False})(cell, state, *sequences)[
        1
    ]


def _gate(values: Array) -> Array:
    """The logistic function, by way of tanh, which XLA computes faster."""
    return 0.5 + 0.5 * jnp.tanh(0.5 * values)


class ConvNet(nn.Module):
    """Codes that are cells become planes for a 5x5 convolution with 3 filters, ahead of an MLP."""

    sizes: tuple[int, ...]
    grid: tuple[int, int]
    hidden: tuple[int, ...]
    outputs: int
    activation: Activation

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        if not jnp.issubdtype(inputs.dtype, jnp.floating):
            inputs = one_hot(inputs, self.sizes)
        batch, cells = inputs.shape[:-1], math.prod(self.grid)
        parts = jnp.split(inputs, np.cumsum(self.sizes[:-1], dtype=int), axis=-1)
        features = [part for part in parts if part.shape[-1] != cells]
        if planes := [part for part in parts if part.shape[-1] == cells]:
            image = jnp.stack(planes, axis=-1).reshape(*batch, *self.grid, len(planes))
            filtered = getattr(nn, self.activation)(nn.Conv(3, (5, 5))(image))
            features.append(filtered.reshape(*batch, -1))
        return MLP(None, self.hidden, self.outputs, self.activation)(jnp.concatenate(features, axis=-1))


class GridNet(nn.Module):
    """An MLP that sees cells by their coordinates, and `links` of two cells by the way between them.

    What it learns of one place then holds in every other, so its needs barely grow with the map.
    Codes that are in `cells` are cells; the others stay one-hot.
    """

    sizes: tuple[int, ...]
    grid: tuple[int, int]
    cells: tuple[int, ...]
    links: tuple[tuple[int, int], ...]
    hidden: tuple[int, ...]
    outputs: int
    activation: Activation

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        if jnp.issubdtype(inputs.dtype, jnp.floating):
            parts = jnp.split(inputs, np.cumsum(self.sizes[:-1], dtype=int), axis=-1)
            inputs = jnp.stack([part.argmax(axis=-1) for part in parts], axis=-1)
        else:
            parts = [jax.nn.one_hot(inputs[..., code], size) for code, size in enumerate(self.sizes)]
        features = [part for code, part in enumerate(parts) if code not in self.cells]
        for places, length in zip(jnp.divmod(inputs, self.grid[1]), self.grid, strict=True):
            far = max(length - 1, 1)
            place = places[..., np.array(self.cells, int)].astype(jnp.float32)
            starts, ends = np.array(self.links, int).reshape(-1, 2).T
            way = (places[..., ends] - places[..., starts]).astype(jnp.float32)
            features += [2 * place / far - 1, place == 0, place == far]
            features += [
                2 * way / far,
                2 * jnp.abs(way) / far,
                jnp.sign(way),
                way == 0,
                way * (jnp.abs(way) == 1),
            ]
        vector = jnp.concatenate(features, axis=-1, dtype=jnp.float32)
        return MLP(None, self.hidden, self.outputs, self.activation)(vector)


class Recurrent(nn.Module):
    """A GRU over codes [T, E, k], then an MLP of the present codes and the memory."""

    sizes: tuple[int, ...]
    memory: int
    hidden: tuple[int, ...]
    outputs: int
    activation: Activation

    def setup(self) -> None:
        self.cell = GRU()
        self.head = MLP(None, self.hidden, self.outputs, self.activation)

    def __call__(self, codes: Array) -> Array:
        inputs = one_hot(codes, self.sizes)
        memories = unroll(self.cell, jnp.zeros((codes.shape[1], self.memory)), inputs)
        return self.head(jnp.concatenate([inputs, memories], axis=-1))

    def step(self, memory: Array, codes: Array) -> tuple[Array, Array]:
        inputs = one_hot(codes, self.sizes)
        memory = self.cell(memory, inputs)
        return memory, self.head(jnp.concatenate([inputs, memory], axis=-1))
