"""Sampled estimators of the sender's gradient. The marginal one is `policy_terms.expected_payoff`.

A surrogate's gradient by `log_scheme` [R, signals] is the ascent direction; all else is held fixed.
"""

import jax.numpy as jnp
from jax import Array

from jaxmsg.learning.channels import gumbel_softmax_given
from jaxmsg.learning.rows import Rows
from jaxmsg.methods.signaling.obedience import signal_values
from jaxmsg.methods.signaling.rollout import Batch


def score_function(log_scheme: Array, rows: Rows, batch: Batch, advantages: Array) -> Array:
    """The batch mean of advantages [T, E] times the log-probability of the signal that was drawn."""
    return jnp.sum(batch.weights * advantages * rows.chosen(log_scheme, batch.signals))


def pathwise(
    log_scheme: Array,
    rows: Rows,
    batch: Batch,
    advantages: Array,
    slopes: Array,
    key: Array,
    temperature: float,
) -> Array:
    """The batch mean of advantages times log Pr(action), through a straight-through Gumbel-softmax.

    `slopes` [O, signals, A, signals] is the receiver's side of the chain rule.
    """
    relaxed = gumbel_softmax_given(key, log_scheme[rows.index], batch.signals, temperature)
    through_receiver = jnp.sum(slopes[batch.observations, batch.signals, batch.actions] * relaxed, axis=-1)
    return jnp.sum(batch.weights * advantages * through_receiver)


def receiver_fit(rows: Rows, batch: Batch, observations: Array, estimates: Array, targets: Array) -> Array:
    """DIAL's payoffs [R, signals]: minus the receiver's critic loss had each signal been sent.

    `estimates` [O, signals, A] is that critic and `targets` [T, E] what it regresses on. The squared
    target, which no signal changes, is left out.
    """
    actions = estimates.shape[-1]
    shares = batch.weights / jnp.maximum(rows.total(batch.weights), 1e-12)[rows.index]
    taken = rows.total_by(batch.actions, actions, shares)
    wanted = rows.total_by(batch.actions, actions, shares * targets)
    return signal_values(estimates, observations, wanted) - signal_values(
        estimates**2 / 2, observations, taken
    )
