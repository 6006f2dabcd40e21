"""Rewards in standard units, and the targets that critics regress on."""

from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array


class RewardNormaliser(NamedTuple):
    """Learners see (reward - offset) / scale, so one set of rates suits payoffs of any size."""

    offset: Array
    scale: Array

    @classmethod
    def measure(cls, rewards: Array, weights: Array) -> "RewardNormaliser":
        """The weighted mean and standard deviation of sampled rewards."""
        # Shifting first keeps a large offset from swamping the sums in 32 bits.
        shifted = rewards - rewards.ravel()[0]
        mean = jnp.average(shifted, weights=weights)
        largest = jnp.max(jnp.abs(shifted), where=weights > 0, initial=0)
        deviation = largest * jnp.sqrt(jnp.average(((shifted - mean) / largest) ** 2, weights=weights))
        return cls(rewards.ravel()[0] + mean, jnp.where(largest > 0, deviation, 1.0))


def td_targets(
    rewards: Array, ended: Array, values: Array, discount: float, units: RewardNormaliser
) -> Array:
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
    rewards: Array, next_values: Array, ended: Array, truncated: Array, discount: float, trace: Any
) -> Array:
    """G_t = r_t + discount * ((1 - trace_t) v_{t+1} + trace_t G_{t+1}), over the first axis.

    A `trace` of 1 gives Monte Carlo returns, and 0 one-step targets. Where an episode has really `ended`,
    G_t = r_t. Where it is `truncated`, by a time limit or the end of the batch, the trace is 0.
    """
    chex.assert_equal_shape([rewards, next_values])

    def earlier(later: Array, step: tuple[Array, ...]) -> tuple[Array, Array]:
        reward, value, end, kept = step
        total = reward + discount * jnp.where(end, 0, value + kept * (later - value))
        return total, total

    steps = (rewards, next_values, ended, jnp.where(truncated, 0.0, trace))
    return jax.lax.scan(earlier, jnp.zeros_like(next_values[0]), steps, reverse=True)[1]
