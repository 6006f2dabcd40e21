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

    def __call__(self, rewards: Array | float) -> Array:
        return (rewards - self.offset) / self.scale

    @classmethod
    def measure(cls, rewards: Array, weights: Array) -> "RewardNormaliser":
        """The weighted mean and standard deviation of sampled rewards."""
        # Shifting first keeps a large offset from swamping the sums in 32 bits.
        shifted = rewards - rewards.ravel()[0]
        mean = jnp.average(shifted, weights=weights)
        largest = jnp.max(jnp.abs(shifted), where=weights > 0, initial=0)
        deviation = largest * jnp.sqrt(jnp.average(((shifted - mean) / largest) ** 2, weights=weights))
        return cls(rewards.ravel()[0] + mean, jnp.where(largest > 0, deviation, 1.0))


def lambda_returns(
    rewards: Array,
    next_values: Array,
    ended: Array,
    truncated: Array | bool,
    discount: float,
    trace: Any,
    ending_value: Array | float = 0.0,
) -> Array:
    """G_t = r_t + discount * ((1 - trace_t) v_{t+1} + trace_t G_{t+1}), over the first axis.

    A `trace` of 1 gives Monte Carlo returns, and 0 one-step targets. It is 0 wherever an episode is
    `truncated`, by a time limit or the end of the batch. After a real ending comes only `ending_value`.
    """
    chex.assert_equal_shape([rewards, next_values])

    def target(reward: Array, onward: Array, end: Array) -> Array:
        return reward + discount * jnp.where(end, ending_value, onward)

    def earlier(later: Array, step: tuple[Array, ...]) -> tuple[Array, Array]:
        reward, value, end, kept = step
        return (target(reward, value + kept * (later - value), end),) * 2

    if truncated is True:  # no step depends on another, so nothing need be scanned
        return target(rewards, next_values, ended)
    steps = (rewards, next_values, ended, jnp.where(truncated, 0.0, trace))
    return jax.lax.scan(earlier, jnp.zeros_like(next_values[0]), steps, reverse=True)[1]
