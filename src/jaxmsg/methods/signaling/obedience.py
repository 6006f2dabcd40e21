"""Obedience constraints: following a signal must be worth as much to the receiver as any deviation.

    C(o, signal, x) = E_s[1{observation = o} scheme(signal | s) (following(s, signal) - deviating(s, x))]
                   >= threshold + margin * Pr(o, signal)

A *form* says what the deviations x are, and a *handler* turns violations into multipliers. The
sender gets a bonus for each state and signal: the multipliers times the derivative of C.
"""

from typing import Any, Literal, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.settings import Settings, setting

# These are in standard units: each agent's rewards over their standard deviation under random play.
_AUTO_WEIGHT = 20.0
_LARGEST_AUTO_MARGIN = 0.1
# Above zero, so that a sender starts out informative: trust is far easier kept than regained.
_FIRST_MULTIPLIER = 1.0


class Situation(NamedTuple):
    """What the sender knows of the R rows of a batch. Values are in the receiver's standard units."""

    observations: Array  # [R]
    visits: Array  # [R], summing to 1
    sent: Array  # [R, signals]: the visits, split by the signal that was drawn
    scheme: Array  # [R, signals]
    responses: Array  # [O, signals, A]
    receiver_values: Array  # [R, A]
    samples: Array  # steps in the batch


class Pressure(NamedTuple):
    bonus: Array  # [R, signals]
    multipliers: Array
    violation: Array


def signal_values(responses: Array, observations: Array, action_values: Array) -> Array:
    """U(state, signal) = sum_a responses(a | observation, signal) W(state, a), as [R, signals]."""
    chex.assert_shape(action_values, (len(observations), responses.shape[-1]))
    return _sum_over_actions(lambda a: responses[..., a][observations] * action_values[:, a, None], responses)


def _sum_over_actions(term: Any, responses: Array) -> Any:
    # Unrolled: each term is then a whole row of signals, which a CPU vectorises.
    return sum(term(action) for action in range(responses.shape[-1]))


class Obedience(Settings):
    form: Literal["none", "signal", "action", "sampled"] = setting(
        "signal", "deviations: to another signal, to another action, or the published pooled estimate"
    )
    handler: Literal["dual", "penalty", "stringent"] = setting(
        "dual", "learned multipliers, a fixed one on each violated constraint, or on each violating sample"
    )
    weight: float | None = setting(
        None, "sender's reward paid for a unit of violation; for dual, the most it pays; auto: large", ge=0
    )
    threshold: float = setting(
        0.0, "least gain from obeying a signal times its frequency, in reward units", ge=0
    )
    margin: float | None = setting(
        None, "least gain from obeying a signal, in reward units; auto: enough to stand out from noise", ge=0
    )
    step: float = setting(0.05, "first step size of dual's multipliers; it falls linearly to 0", ge=0)
    augmentation: float = setting(5.0, "how strongly dual reacts to the present violation", ge=0)
    lookahead: bool = setting(True, "the sender's critic counts what future states do for obedience")

    def init(self, observations: int, signals: int, actions: int) -> Array:
        shape = (1, 1, 1) if self.form == "sampled" else (observations, actions, signals)
        return jnp.full(shape, _FIRST_MULTIPLIER)

    def press(
        self, multipliers: Array, situation: Situation, scales: tuple[Array, Array], progress: Array | float
    ) -> Pressure:
        """One step of the handler. `scales` are the sender's and the receiver's standard units."""
        pooled = self.form == "sampled"
        cells = situation.observations * (not pooled)
        gains, differences = _pooled_gains(situation) if pooled else self._gains(situation)
        slack = gains - self._margin(gains, differences[cells], situation, scales[1])
        threshold = self.threshold / scales[1] * (differences > 0)
        weight: Any = _AUTO_WEIGHT if self.weight is None else self.weight * scales[1] / scales[0]

        def pool(values: Array) -> Array:
            totals = jax.ops.segment_sum(values, cells, len(multipliers))
            return totals.sum(axis=-1, keepdims=True) if pooled else totals

        mass = (situation.scheme * (situation.sent if pooled else situation.visits[:, None]))[:, None]
        violation = threshold - pool(mass * slack)
        if self.handler == "stringent":
            force = weight * (situation.scheme[:, None] * slack < threshold[cells])
        elif self.handler == "penalty":
            force = weight * (violation > 0)[cells]
        else:
            # Per use of the signal, so that rare signals are corrected about as fast as common ones.
            usage = pool(mass)
            relative = violation / (usage + 0.1 * usage.mean(axis=-1, keepdims=True) + 1e-6)
            multipliers = jnp.clip(multipliers + self.step * (1 - progress) * relative, 0, weight)
            force = jnp.clip(multipliers + self.augmentation * relative, 0, weight)[cells]

        drawn = situation.sent / jnp.maximum(situation.visits[:, None], 1e-12) if pooled else 1
        return Pressure(
            bonus=drawn * sum(force[:, x] * slack[:, x] for x in range(slack.shape[1])),
            multipliers=multipliers,
            violation=jnp.maximum(violation, 0).max(axis=1).sum() * scales[1],
        )

    def _gains(self, situation: Situation) -> tuple[Array, Array]:
        """Following less deviating [R, X, signals], and how far the two responses differ [O, X, signals]."""
        responses = situation.responses
        observations, _, actions = responses.shape
        if self.form == "action":
            deviations = jnp.broadcast_to(jnp.eye(actions), (observations, actions, actions))
        else:
            # Signals that get the same response give the same constraint. Keeping, for each action,
            # the signal that best brings it about makes the count linear in the signals.
            deviations = jnp.take_along_axis(responses, responses.argmax(axis=1)[..., None], axis=1)
        following = signal_values(responses, situation.observations, situation.receiver_values)
        deviating = signal_values(deviations, situation.observations, situation.receiver_values)
        apart = _sum_over_actions(
            lambda a: jnp.abs(responses[:, None, :, a] - deviations[..., a, None]), responses
        )
        return following[:, None] - deviating[..., None], apart / 2

    def _margin(self, gains: Array, differences: Array, situation: Situation, scale: Array) -> Array:
        if self.margin is not None:
            # No margin can separate two equal responses, so it is asked only as far as they differ.
            return self.margin / scale * differences
        # A receiver learns from samples, so the gain must stand out from one batch's standard error.
        # Asking for at most half of what is at stake in a state keeps honesty feasible, even with ties.
        observations, _, actions = situation.responses.shape
        margin = jnp.minimum(0.9 * jnp.sqrt(observations * actions / situation.samples), _LARGEST_AUTO_MARGIN)
        return jnp.minimum(margin, jnp.abs(gains) / 2)


def _pooled_gains(situation: Situation) -> tuple[Array, Array]:
    """One constraint over the signals that were drawn, each against the mean of the others."""
    following = signal_values(situation.responses, situation.observations, situation.receiver_values)
    others = (following.sum(axis=-1, keepdims=True) - following) / (following.shape[-1] - 1)
    return (following - others)[:, None], jnp.ones((1, 1, 1))
