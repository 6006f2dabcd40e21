"""Ascent directions of an actor, over R rows with known values for each of n choices.

Each is a derivative by the log-probabilities [R, n], to be pulled back through the network. Working
with derivatives and not with losses saves several passes over these arrays, the largest in training.
"""

import chex
import jax.numpy as jnp
from jax import Array

from jaxmsg.learning.distributions import row_sums


def advantages(log_policy: Array, values: Array) -> Array:
    """`values` less their mean under the policy. An entropy bonus b is a value of -b x log_policy."""
    chex.assert_equal_shape([log_policy, values])
    return values - row_sums(jnp.exp(log_policy) * values)[..., None]


def policy_gradient(log_policy: Array, visits: Array, advantages: Array) -> Array:
    """The derivative of sum_r visits(r) sum_c policy(c | r) values(r, c), from those values' advantages.

    With the discounted occupancy and true values this is the gradient of the return, with no noise
    from the choices that were drawn.
    """
    chex.assert_shape(visits, log_policy.shape[:1])
    return visits[:, None] * jnp.exp(log_policy) * advantages


def revival(visits: Array, advantages: Array) -> Array:
    """A pull towards every choice with a positive advantage, however improbable it has become.

    `policy_gradient` vanishes on a choice that the policy has abandoned: this is how signals die and lost
    trust stays lost. At the optimum every advantage is zero, so this term moves no fixed point.
    """
    return visits[:, None] * jnp.maximum(advantages, 0)
