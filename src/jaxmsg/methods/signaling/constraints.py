"""Obedience constraints: following a signal must be worth as much to the receiver as any deviation.

There are R rows, each a state, O observations, M signals, A actions and X deviations. All values are in the
receiver's standard units.
"""

import abc
from typing import Any, ClassVar, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.core.parts import Part
from jaxmsg.methods.signaling.gradient import signal_values


class ConstraintInputs(NamedTuple):
    """What the sender knows of one receiver, from one batch."""

    observations: Array  # [R]
    visits: Array  # [R], summing to 1
    sent: Array  # [R, M]: the visits, split by the signal that was drawn
    scheme: Array  # [R, M]
    responses: Array  # [O, M, A]
    receiver_values: Array  # [R, A]: the sender's critic of the receiver's return
    samples: Array  # the effective number of steps in the batch
    # `Obedience` fills in the rest.
    threshold: Any = 0.0
    margin: Any = 0.0  # as the user set it
    action_margins: Any = 0.0  # [O, A, A]: by how much the first action must beat the second
    margin_scale: Any = 1.0  # of each constraint's margin


class Slacks(NamedTuple):
    """Constraints [G, X, M], in G groups of rows. A negative slack is a violation.

    The derivative of slack (g, x, m) by scheme(m | s) is visits(s) x emphasis(s, m) x (gains - margins).
    """

    slack: Array  # [G, X, M]; the last axis is 1 if one constraint covers all signals
    gains: Array  # [R, X, M]: from following, and not deviating
    groups: Array  # [R]
    usage: Array  # [G, 1, M]: how often each constraint applies
    thresholds: Array  # [G, X, M], as are the next two
    margins: Array
    differences: Array  # the total variation between the response and the deviation
    emphasis: Array | float = 1.0


def obedience_slacks(
    inputs: ConstraintInputs, deviations: Array, *, one_for_each_action: bool = False
) -> Slacks:
    """For each observation o, signal m and deviation x, a distribution [O, X, A] over actions:

        sum_{s: o(s) = o} d(s) phi(m | s) (U(s, m) - sum_a x(a) W(s, a) - margin) - threshold >= 0

    Nothing can separate two equal responses, so a threshold is asked only where they differ. A margin is
    scaled by x(b) - pi(b | o, m), where b is the deviation's likeliest action, or its place if there is
    `one_for_each_action`.
    """
    observations, _, actions = inputs.responses.shape
    chex.assert_shape(deviations, (observations, None, actions))
    chex.assert_shape(inputs.scheme, (len(inputs.visits), inputs.responses.shape[1]))
    following, deviating = (
        signal_values(responses, inputs.observations, inputs.receiver_values)
        for responses in (inputs.responses, deviations)
    )
    gains, mass = following[:, None] - deviating[..., None], inputs.visits[:, None] * inputs.scheme

    shifts = [inputs.responses[:, None, :, a] - deviations[..., a, None] for a in range(actions)]
    between = jnp.broadcast_to(inputs.action_margins, (observations, actions, actions))
    if not one_for_each_action:
        between = jnp.take_along_axis(between, deviations.argmax(axis=-1)[:, None], axis=2)
    margins = jnp.maximum(sum(shift * between[:, a, :, None] for a, shift in enumerate(shifts)), 0)
    margins, differences = margins * inputs.margin_scale, jnp.asarray(sum(map(jnp.abs, shifts))) / 2
    thresholds = inputs.threshold * (differences > 0)

    usage = jax.ops.segment_sum(mass, inputs.observations, observations)[:, None]
    gained = jax.ops.segment_sum(mass[:, None] * gains, inputs.observations, observations)
    slack = gained - margins * usage - thresholds
    return Slacks(slack, gains, inputs.observations, usage, thresholds, margins, differences)


def obedience_by_action(inputs: ConstraintInputs) -> Slacks:
    """The deviations are the actions: x(a) = 1 for one a."""
    observations, _, actions = inputs.responses.shape
    deviations = jnp.broadcast_to(jnp.eye(actions), (observations, actions, actions))
    return obedience_slacks(inputs, deviations, one_for_each_action=True)


def obedience_by_signal(inputs: ConstraintInputs) -> Slacks:
    """The deviations are the responses to other signals: x = pi(. | o, m').

    Signals with the same response give the same constraint. So for each action, only the signal m' that is
    likeliest to bring it about is kept, and the number of constraints is linear in the signals.
    """
    likeliest = inputs.responses.argmax(axis=1)
    deviations = jnp.take_along_axis(inputs.responses, likeliest[..., None], axis=1)
    return obedience_slacks(inputs, deviations, one_for_each_action=True)


def sampled_obedience(inputs: ConstraintInputs) -> Slacks:
    """The authors' estimate, a single constraint over the signals m that were drawn:

    mean_i phi(m_i | s_i) (U(s_i, m_i) - mean_{m' != m_i} U(s_i, m') - margin) - threshold >= 0
    """
    chex.assert_equal_shape([inputs.scheme, inputs.sent])
    following = signal_values(inputs.responses, inputs.observations, inputs.receiver_values)
    gains = following - (following.sum(axis=-1, keepdims=True) - following) / (following.shape[-1] - 1)
    mass, one = inputs.scheme * inputs.sent, jnp.ones((1, 1, 1))
    slack = jnp.sum(mass * (gains - inputs.margin)) - inputs.threshold
    emphasis = inputs.sent / jnp.maximum(inputs.visits[:, None], 1e-12)
    bounds = (one * mass.sum(), one * inputs.threshold, one * inputs.margin, one)
    return Slacks(one * slack, gains[:, None], 0 * inputs.observations, *bounds, emphasis)


class Constraint(Part, abc.ABC):
    """Says which deviations the receiver must not prefer."""

    constrains: ClassVar[bool] = True
    # Whether the deviations are exactly the actions, or the responses to the signals. `optimum_share` can
    # follow a threshold or margin only then.
    tests_actions: ClassVar[bool] = False
    tests_signals: ClassVar[bool] = False

    @abc.abstractmethod
    def slacks(self, inputs: ConstraintInputs) -> Slacks: ...


class Unconstrained(Constraint, name="none"):
    """No obedience is asked."""

    constrains: ClassVar[bool] = False

    def slacks(self, inputs: ConstraintInputs) -> Slacks:
        return obedience_slacks(inputs, inputs.responses[:, :0])


class BySignal(Constraint, name="signal"):
    """No signal's response may be worse than another signal's: the paper's extended obedience."""

    tests_signals: ClassVar[bool] = True

    def slacks(self, inputs: ConstraintInputs) -> Slacks:
        return obedience_by_signal(inputs)


class ByAction(Constraint, name="action"):
    """No recommendation may be worse than another action."""

    tests_actions: ClassVar[bool] = True

    def slacks(self, inputs: ConstraintInputs) -> Slacks:
        return obedience_by_action(inputs)


class Sampled(Constraint, name="sampled"):
    """The single pooled constraint of the authors' code."""

    def slacks(self, inputs: ConstraintInputs) -> Slacks:
        return sampled_obedience(inputs)
