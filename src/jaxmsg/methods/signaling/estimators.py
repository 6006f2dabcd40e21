"""Sampled estimators of the sender's gradient, towards one receiver.

Like the marginal one, `policy_terms.marginal`, they are derivatives by the log-scheme [R, signals].
"""

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.learning.channels import gumbel_softmax_given
from jaxmsg.learning.input_table import InputTable
from jaxmsg.methods.signaling.obedience import signal_values
from jaxmsg.methods.signaling.rollout import Seat


def score_function(rows: InputTable, seat: Seat, advantages: Array, signals: int) -> Array:
    """The derivative of the batch mean of advantages [T, E] times log Pr(the signal that was drawn)."""
    return rows.total_by(seat.signals, signals, seat.weights * advantages)


def pathwise(
    log_scheme: Array,
    rows: InputTable,
    seat: Seat,
    advantages: Array,
    slopes: Array,
    key: Array,
    temperature: float,
) -> Array:
    """The same for log Pr(the action), through a straight-through Gumbel-softmax sample.

    `slopes` [O, signals, A, signals] is the receiver's side of the chain rule.
    """
    _, pull_back = jax.vjp(
        lambda table: gumbel_softmax_given(key, table[rows.of_sample], seat.signals, temperature), log_scheme
    )
    through_receiver = slopes[seat.observations, seat.signals, seat.actions]
    return pull_back((seat.weights * advantages)[..., None] * through_receiver)[0]


def receiver_fit(
    rows: InputTable, seat: Seat, observations: Array, estimates: Array, targets: Array
) -> Array:
    """DIAL's payoffs [R, signals]: minus the receiver's critic loss had each signal been sent.

    `estimates` [O, signals, A] is that critic and `targets` [T, E] what it regresses on. The squared
    target, which no signal changes, is left out.
    """
    actions = estimates.shape[-1]
    shares = seat.weights / jnp.maximum(rows.total(seat.weights), 1e-30)[rows.of_sample]
    taken = rows.total_by(seat.actions, actions, shares)
    wanted = rows.total_by(seat.actions, actions, shares * targets)
    return signal_values(estimates, observations, wanted) - signal_values(
        estimates**2 / 2, observations, taken
    )
