"""A batch as the sender sees it.

Its states are R rows. There are K receivers, and H heads that each draw one of M signals: a head for each
receiver, or one for all.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxmsg.core.batching import vmap_leading
from jaxmsg.learning.distributions import row_sums
from jaxmsg.learning.input_table import InputTable
from jaxmsg.methods.signaling.receivers import ReceiverModel
from jaxmsg.methods.signaling.rollout import Batch


class SenderBatch(NamedTuple):
    """What an objective is given."""

    table: InputTable  # the rows, and each step's row
    steps: Batch
    receivers: ReceiverModel
    inputs: Array  # [R, k]: what the sender sees
    observations: Array  # [K, R]
    visits: Array  # [K, R], each summing to 1
    scheme: Array  # [H, R, M]
    responses: Array  # [K, O, M, A]

    def by_head(self, values: Array) -> Array:
        """[K, ...] -> [H, ...]: a public signal gets the sum over the receivers."""
        return values.sum(axis=0, keepdims=True) if len(self.scheme) == 1 else values

    def by_receiver(self, values: Array) -> Array:
        """[H, ...] -> [K, ...]"""
        return jnp.broadcast_to(values, (len(self.visits), *values.shape[1:]))

    def expected(self, signal_values: Array) -> Array:
        """[H or K, R, M] -> each step's value [H or K, T, E] before its signal is drawn."""
        return vmap_leading(
            lambda values: values[self.table.of_sample], row_sums(self.scheme * signal_values)
        )
