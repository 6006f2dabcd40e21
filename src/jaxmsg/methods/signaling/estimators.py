"""Sampled estimators of the sender's gradient. The marginal one is `policy_terms.marginal`.

Like it, they are derivatives by the log-scheme [R, signals].
"""

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.learning.channels import gumbel_softmax_given
from jaxmsg.learning.rows import Rows
from jaxmsg.methods.signaling.obedience import signal_values
from jaxmsg.methods.signaling.rollout import Batch


def score_function(rows: Rows, batch: Batch, advantages: Array, signals: int) -> Array:
    """The derivative of the batch mean of advantages [T, E] times log Pr(the signal that was drawn)."""
    return rows.total_by(batch.signals, signals, batch.weights * advantages)


def pathwise(
    log_scheme: Array,
    rows: Rows,
    batch: Batch,
    advantages: Array,
    slopes: Array,
    key: Array,
    temperature: float,
) -> Array:
    """The same for log Pr(the action), through a straight-through Gumbel-softmax sample.

    `slopes` [O, signals, A, signals] is the receiver's side of the chain rule.
    """
    _, pull_back = jax.vjp(
        lambda table: gumbel_softmax_given(key, table[rows.of_sample], batch.signals, temperature), log_scheme
    )
    through_receiver = slopes[batch.observations, batch.signals, batch.actions]
    return pull_back((batch.weights * advantages)[..., None] * through_receiver)[0]


def receiver_fit(rows: Rows, batch: Batch, observations: Array, estimates: Array, targets: Array) -> Array:
    """DIAL's payoffs [R, signals]: minus the receiver's critic loss had each signal been sent.

    `estimates` [O, signals, A] is that critic and `targets` [T, E] what it regresses on. The squared
    target, which no signal changes, is left out.
    """
    actions = estimates.shape[-1]
    shares = batch.weights / jnp.maximum(rows.total(batch.weights), 1e-12)[rows.of_sample]
    taken = rows.total_by(batch.actions, actions, shares)
    wanted = rows.total_by(batch.actions, actions, shares * targets)
    return signal_values(estimates, observations, wanted) - signal_values(
        estimates**2 / 2, observations, taken
    )
