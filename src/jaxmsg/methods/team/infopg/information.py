"""Measures of how much one agent's action depends on another, in nats."""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import entr


def mi_bounds(likeliest: Array, actions: int) -> tuple[Array, Array]:
    """The paper's bounds, p ln p and 2 ln|A| + 2 ln p. They measure confidence, and not dependence."""
    return -entr(likeliest), 2 * jnp.log(actions * likeliest)


def influence(policies: Array) -> Array:
    """H(mean policy) - mean H(policy) [...], over policies [M, ..., n] that differ only in one message."""
    # As a mean divergence from the mean policy: a difference of entropies would lose small values.
    mean = policies[0] + (policies - policies[0]).mean(axis=0)
    return jax.scipy.special.kl_div(policies, mean.clip(1e-30)).sum(axis=-1).mean(axis=0).clip(0)


def action_mi(actions: Array, count: int) -> Array:
    """[A, A] from samples [A, N] of `count` actions: the plug-in estimate, minus its bias."""
    chex.assert_rank(actions, 2)
    taken, samples = jax.nn.one_hot(actions, count), actions.shape[1]
    joint = entr(jnp.einsum("ina,jnb->ijab", taken, taken) / samples).sum(axis=(2, 3))
    own = entr(taken.mean(axis=1)).sum(axis=1)
    return own[:, None] + own - joint - (count - 1) ** 2 / (2 * samples)
