"""Rewards in standard units, and the targets that critics regress on."""

from typing import Any, NamedTuple

import chex
import jax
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


def lambda_returns(
    rewards: Array, ended: Array, cut: Array, values: Array, discount: float, trace: Any
) -> Array:
    """G_t = r_t + discount * ((1 - trace) v_{t+1} + trace G_{t+1}), over the first axis.

    A `trace` of 1 gives Monte Carlo returns and 0 one-step targets; in an array, that of step t + 1
    applies. At a real ending G_t = r_t. A step that is `cut`, by a time limit or the end of the
    batch, only lends its value: G_t = v_t.
    """
    chex.assert_equal_shape([rewards, values])

    def earlier(ahead: Array, step: tuple[Array, ...]) -> tuple[Array, Array]:
        reward, end, stop, value, kept = step
        total = jnp.where(stop, value, reward + discount * jnp.where(end, 0, ahead))
        return value + kept * (total - value), total

    steps = (rewards, ended, cut, values, jnp.broadcast_to(trace, values.shape))
    return jax.lax.scan(earlier, jnp.zeros_like(values[0]), steps, reverse=True)[1]
