"""How a critic learns."""

import chex
import jax.numpy as jnp
from jax import Array

from jaxmsg.learning.models import Pass, Weights
from jaxmsg.learning.rows import Rows


def fit_critic(
    critic: Pass, rows: Rows, choices: Array, targets: Array, shares: Array
) -> tuple[Weights, Array]:
    """One step down sum shares (Q(row, choice) - target)^2 / 2, over samples [T, E]; and that loss."""
    chex.assert_equal_shape([rows.of_sample, choices, targets, shares])
    errors = targets - rows.chosen(critic.outputs, choices)
    direction = rows.total_by(choices, critic.outputs.shape[-1], shares * errors)
    return critic.ascend(direction), jnp.sum(shares * errors**2) / 2
