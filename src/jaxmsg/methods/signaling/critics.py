"""How a critic learns."""

import chex
import jax.numpy as jnp
from jax import Array

from jaxmsg.core.batching import vmap_leading
from jaxmsg.learning.input_table import InputTable
from jaxmsg.learning.models import ForwardPass, Weights
from jaxmsg.learning.returns import RewardNormaliser, lambda_returns


def one_step_targets(
    rewards: Array, ended: Array, values: Array, discount: float, normaliser: RewardNormaliser
) -> Array:
    """y_t = r_t + discount * v_{t+1} in standard units; all arrays are [T, E].

    The last step is played only to lend its value at the time limit, so its own target is meaningless. With
    T = 1 the target is the reward. A real ending is worth a raw reward of zero for ever, which keeps the
    normaliser's offset from changing whether an agent wants an episode to end.
    """
    if len(rewards) == 1:
        return normaliser(rewards)
    next_values, ending_value = jnp.roll(values, -1, axis=0), normaliser(0.0) / (1 - discount)
    return lambda_returns(normaliser(rewards), next_values, ended, True, discount, 0.0, ending_value)


def fit_critic(
    critic: ForwardPass, table: InputTable, choices: Array, targets: Array, shares: Array
) -> tuple[Weights, Array]:
    """One step down sum shares (Q(row, choice) - target)^2 / 2, and that loss.

    The critic has H heads [H, R, n], each with its own `choices` [H, T, E]. With `targets` [H, T, E]
    each head is a critic of its own; with [1, T, E] their sum is the critic of the joint choice.
    """
    chex.assert_shape([choices, targets], (None, *shares.shape))
    estimates = vmap_leading(table.chosen, critic.outputs, choices)
    errors = targets - (estimates.sum(axis=0) if len(targets) == 1 else estimates)
    pulls, width = jnp.broadcast_to(shares * errors, choices.shape), critic.outputs.shape[-1]
    direction = vmap_leading(lambda choice, pull: table.total_by(choice, width, pull), choices, pulls)
    return critic.ascend(direction), jnp.sum(shares * errors**2) / (2 * len(errors))


def split_heads(outputs: Array, heads: int) -> Array:
    """[R, H * n] as [H, R, n]."""
    return outputs.reshape(len(outputs), heads, -1).swapaxes(0, 1)
