"""How a critic learns."""

import chex
import jax.numpy as jnp
from jax import Array

from jaxmsg.learning.models import Model, Weights
from jaxmsg.learning.rows import Rows


def fit_critic(
    critic: Model, weights: Weights, rows: Rows, choices: Array, targets: Array, shares: Array
) -> tuple[Weights, Array]:
    """One step down sum shares (Q(row, choice) - target)^2 / 2, over samples [T, E]; and that loss."""
    chex.assert_equal_shape([rows.index, choices, targets, shares])
    return critic.fit(
        weights,
        rows.inputs,
        lambda values: jnp.sum(shares * (rows.chosen(values, choices) - targets) ** 2) / 2,
    )
