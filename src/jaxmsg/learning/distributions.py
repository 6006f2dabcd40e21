"""Distributions over discrete choices. The only module that imports distrax.

The categorical functions are on every hot path. On a CPU they beat distrax's at 4 and at 81 choices:
sampling by 2.2 and 9 times, and the gradient of log-probability and entropy by 2.1 and 2.7 times.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.draws import below

_LONG_ROW = 32
_LARGEST_TRIANGLE = 1024
_FORBIDDEN = -1e9


def row_sums(values: Array) -> Array:
    """Sums over the last axis. XLA's CPU reductions are slow on long rows, and its products are not."""
    if values.shape[-1] < _LONG_ROW:
        return jnp.sum(values, axis=-1)
    return jnp.matmul(values, np.ones(values.shape[-1], np.float32), precision=jax.lax.Precision.HIGHEST)


@jax.custom_jvp
def log_softmax(logits: Array) -> Array:
    """As JAX's, but its derivative reuses the probabilities that callers compute anyway."""
    return jax.nn.log_softmax(logits)


@log_softmax.defjvp
def _log_softmax_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    logs = log_softmax(*primals)
    return logs, tangents[0] - row_sums(jnp.exp(logs) * tangents[0])[..., None]


def normal_log_cdf(value: Array) -> Array:
    import distrax  # slow to import, and most methods never get here

    return distrax.Normal(0.0, 1.0).log_cdf(value)


def thresholds(probabilities: Array) -> Array:
    """The cumulative sums [..., n - 1] that `pick` compares a uniform number with."""
    count = probabilities.shape[-1]
    if count > _LARGEST_TRIANGLE:
        return jnp.cumsum(probabilities[..., :-1], axis=-1)
    # On short rows a product with a triangle of ones is several times faster than XLA's cumulative sum.
    triangle = np.triu(np.ones((count, count - 1), np.float32))
    return jnp.matmul(probabilities, triangle, precision=jax.lax.Precision.HIGHEST)


def pick(thresholds: Array, uniform: Array) -> Array:
    """Sample by inverting the cumulative distribution: one random number for any number of choices."""
    return jnp.sum(thresholds <= uniform[..., None], axis=-1, dtype=jnp.int32)


def sample(log_probabilities: Array, uniform: Array) -> Array:
    return pick(thresholds(jnp.exp(log_probabilities)), uniform)


def legal_log_policy(logits: Array, legal: Array) -> Array:
    return log_softmax(jnp.where(legal, logits, _FORBIDDEN))


def choose_legal(logits: Array, legal: Array, uniform: Array | None = None) -> Array:
    """A sample of the legal choices, or with no `uniform` the likeliest."""
    likeliest = jnp.where(legal, logits, -jnp.inf).argmax(axis=-1)
    if uniform is None:
        return likeliest
    drawn = sample(legal_log_policy(logits, legal), uniform)
    return jnp.where(chosen(legal, drawn), drawn, likeliest)  # rounding can reach a forbidden one


def pick_among(allowed: Array, uniform: Array) -> Array:
    """One of the `allowed` [..., n] choices, each as likely as any other."""
    # Whole counts are exact, so rounding can never select a forbidden choice.
    return pick(thresholds(allowed.astype(jnp.float32)), below(uniform, allowed.sum(axis=-1)))


def entropy(log_probabilities: Array) -> Array:
    return -row_sums(jnp.exp(log_probabilities) * log_probabilities)


def chosen(table: Array, choices: Array) -> Array:
    """The entries [...] of `table` [..., n]. Its derivative is a product, where indexing needs a scatter."""
    return row_sums(table * jax.nn.one_hot(choices, table.shape[-1]))
