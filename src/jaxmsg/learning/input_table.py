"""The two ways to run a network on a batch, behind one interface."""

from typing import NamedTuple

import chex
import jax.numpy as jnp
from jax import Array


class InputTable(NamedTuple):
    """The `inputs` [R, k] that a network runs on, and each sample's row, `of_sample` [T, E].

    Tabulated, the rows are all possible inputs and many samples share one. Per sample, each has a
    row of its own. A loss written against this interface is the same either way.
    """

    inputs: Array
    of_sample: Array

    @classmethod
    def per_sample(cls, inputs: Array) -> "InputTable":
        chex.assert_rank(inputs, 3)
        steps, episodes, width = inputs.shape
        return cls(inputs.reshape(-1, width), jnp.arange(steps * episodes).reshape(steps, episodes))

    def total(self, values: Array) -> Array:
        """The sum [R] of each row's samples of `values` [T, E]."""
        chex.assert_equal_shape([values, self.of_sample])
        return jnp.zeros(len(self.inputs)).at[self.of_sample].add(values)

    def total_by(self, column: Array, columns: int, values: Array) -> Array:
        """The same sums, kept apart [R, columns] by each sample's `column` [T, E]."""
        chex.assert_equal_shape([values, column, self.of_sample])
        flat = jnp.zeros(len(self.inputs) * columns).at[self.of_sample * columns + column].add(values)
        return flat.reshape(-1, columns)

    def chosen(self, table: Array, column: Array) -> Array:
        """Each sample's entry [T, E] of `table` [R, columns]."""
        chex.assert_shape(table, (len(self.inputs), None))
        return table.ravel()[self.of_sample * table.shape[1] + column]
