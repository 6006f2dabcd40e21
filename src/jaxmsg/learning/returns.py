"""Rewards in standard units, and the one-step targets that critics regress on."""

from typing import NamedTuple

import chex
import jax.numpy as jnp
from jax import Array


class Units(NamedTuple):
    """Learners see (reward - offset) / scale, so one set of rates suits payoffs of any size."""

    offset: Array
    scale: Array

    @classmethod
    def measure(cls, rewards: Array, weights: Array) -> "Units":
        """The weighted mean and standard deviation of sampled rewards."""
        # Shifting first keeps a large offset from swamping the sums in 32 bits.
        shifted = rewards - rewards.ravel()[0]
        mean = jnp.average(shifted, weights=weights)
        largest = jnp.max(jnp.abs(shifted), where=weights > 0, initial=0)
        deviation = largest * jnp.sqrt(jnp.average(((shifted - mean) / largest) ** 2, weights=weights))
        return cls(rewards.ravel()[0] + mean, jnp.where(largest > 0, deviation, 1.0))


def td_targets(rewards: Array, ended: Array, values: Array, discount: float, units: Units) -> Array:
    """y_t = r_t + discount * v_{t+1} in standard units; all arrays are [T, E].

    The last step only lends its value, so a time limit is bootstrapped through; its own target is
    meaningless. A real ending is worth a raw reward of zero for ever, which keeps the offset from
    changing whether an agent wants an episode to end. With T = 1 the target is the reward.
    """
    chex.assert_equal_shape([rewards, ended, values])
    standard = (rewards - units.offset) / units.scale
    if len(rewards) == 1:
        return standard
    nothing_more = -units.offset / units.scale / (1 - discount)
    return standard + discount * jnp.where(ended, nothing_more, jnp.roll(values, -1, axis=0))
