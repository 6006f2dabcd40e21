"""How much a sender's signal says about the receiver's best action."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

_MOST_ITERATIONS = 50
_SETTLED_NATS = 1e-4
# Below this entropy the receiver knows its best action already, and what is left is rounding.
_LEAST_NATS = 1e-6


def best_actions(values: Array) -> Array:
    """Which entries of each row are the largest, up to the rounding of those entries alone."""
    top = values.max(axis=-1, keepdims=True)
    return top - values <= 4 * np.finfo(np.float32).eps * jnp.abs(top)


def honesty(mass: Array, best: Array, observations: Array, count: int) -> Array:
    """1 - H(best action | observation, signal) / H(best action | observation), or NaN if that is 0 / 0.

    Of N states, `mass` [N, signals] is how often each signal is sent there, `best` [N, A] marks the
    receiver's best actions, and `observations` [N], below `count`, are what it sees.
    """
    chex.assert_equal_shape_prefix([mass, best, observations], 1)
    if count * (subsets := 2 ** best.shape[1]) < len(mass):
        # States with the same observation and best actions are alike here, and far fewer rows are left.
        bits, rows = 2 ** np.arange(best.shape[1]), np.arange(count * subsets)
        mass = jax.ops.segment_sum(mass, observations * subsets + jnp.sum(best * bits, axis=1), len(rows))
        best, observations = jnp.asarray(rows[:, None] & bits > 0), jnp.asarray(rows // subsets)
    # One more column holds all the signals together.
    mass = jnp.concatenate([mass, mass.sum(axis=1, keepdims=True)], axis=1) / mass.sum()
    entropies = _entropies(mass, best, observations, count)
    told, untold = entropies[:-1].sum(), entropies[-1]
    return jnp.where(untold > _LEAST_NATS, jnp.clip(1 - told / untold, 0, 1), jnp.nan)


def _entropies(mass: Array, best: Array, observations: Array, count: int) -> Array:
    """For each column of `mass`, its part of the best action's entropy given the observation.

    Entropy is the least expected -log Pr(a guess is right). Where actions tie, a guess of any of them is
    right, so their order and twins change nothing. The best guesses are then found by expectation
    maximisation, whose first step is exact if nothing ties.
    """

    def pooled(amounts: Array) -> Array:
        """[A, O, columns]: the sums over the states in which each action is best."""
        return jax.lax.map(
            lambda its: jax.ops.segment_sum(its[:, None] * amounts, observations, count), best.T
        )

    def right(guesses: Array) -> Array:
        def add(total: Array, action: tuple[Array, Array]) -> tuple[Array, None]:
            return total + action[0][:, None] * action[1][observations], None

        return jax.lax.scan(add, jnp.zeros_like(mass), (best.T, guesses))[0].clip(1e-30, 1)

    def improve(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        iteration, guesses, chances, entropies, _ = carry
        guesses *= pooled(mass / chances)
        # An action that is never wrong is the best guess, which iterating would only approach.
        sure = (iteration == 0) & (guesses >= total * (1 - 1e-6))
        guesses *= sure | ~sure.any(axis=0)
        guesses /= guesses.sum(axis=0).clip(1e-30)
        chances = right(guesses)
        found = -jnp.sum(mass * jnp.log(chances), axis=0)
        return iteration + 1, guesses, chances, found, jnp.sum(entropies - found)

    total, unknown = jax.ops.segment_sum(mass, observations, count), jnp.full(mass.shape[1], jnp.inf)
    ones = jnp.ones((best.shape[1], *total.shape)), jnp.ones_like(mass)
    start: tuple[Array, ...] = (jnp.asarray(0), *ones, unknown, unknown[0])
    return jax.lax.while_loop(
        lambda carry: (carry[0] < _MOST_ITERATIONS) & (carry[-1] > _SETTLED_NATS), improve, start
    )[3]
