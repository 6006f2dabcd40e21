"""Obedience constraints: following a signal must be worth as much to the receiver as any deviation.

    C(o, signal, x) = E_s[1{observation = o} scheme(signal | s) (following(s, signal) - deviating(s, x))]
                   >= threshold + margin * Pr(o, signal)

A *form* says what the deviations x are, and a *handler* turns violations into multipliers. The
sender gets a bonus for each state and signal: the multipliers times the derivative of C.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.core.settings import Settings, setting

# These are in standard units: each agent's rewards over their standard deviation under random play.
_AUTO_WEIGHT = 20.0
# Constraints by action can always be met, so their multipliers cannot run away and need little cap.
_AUTO_CAP_BY_ACTION = 200.0
_DEAR_MULTIPLIER = 4.0
_NOISE_MARGIN = 0.7
_LARGEST_AUTO_MARGIN = 0.12
# Above zero, so that a sender starts out informative: trust is far easier kept than regained.
_FIRST_MULTIPLIER = 1.0
# With this many samples of a signal in a batch, half of its measured violation is acted on.
_SAMPLES_TO_TRUST = 160


class Situation(NamedTuple):
    """What the sender knows of the R rows of a batch. Values are in the receiver's standard units."""

    observations: Array  # [R]
    visits: Array  # [R], summing to 1
    sent: Array  # [R, signals]: the visits, split by the signal that was drawn
    scheme: Array  # [R, signals]
    responses: Array  # [O, signals, A]
    receiver_values: Array  # [R, A]
    samples: Array  # the effective number of steps in the batch


class Pressure(NamedTuple):
    """`attention` is how far the receiver's response depends on the signal at all.

    When a receiver stops listening, every payoff and constraint of the sender shrinks with it, until
    nothing is left to win it back. The dual handler therefore measures both in units of attention.
    """

    bonus: Array  # [R, signals]
    attention: Array  # [R, 1]
    multipliers: Array
    violation: Array


class _Constraints(NamedTuple):
    """X deviations from each signal."""

    gains: Array  # [R, X, signals]: following less deviating
    margins: Array  # [O, X, signals]
    differences: Array  # [O, X, signals]: total variation between the two responses


def signal_values(responses: Array, observations: Array, action_values: Array) -> Array:
    """U(state, signal) = sum_a responses(a | observation, signal) W(state, a), as [R, signals]."""
    chex.assert_shape(action_values, (len(observations), responses.shape[-1]))
    return _unrolled_sum(
        lambda a: responses[..., a][observations] * action_values[:, a, None], responses.shape[-1]
    )


def _unrolled_sum(term: Callable[[int], Array], count: int) -> Any:
    # Each term is a whole row of signals, which a CPU vectorises; a short last axis it does not.
    return sum(term(index) for index in range(count))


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
    step: float = setting(0.2, "first step size of dual's multipliers; it falls linearly to 0", ge=0)
    augmentation: float = setting(
        5.0, "how strongly dual reacts to present violations, over all receivers", ge=0
    )
    lookahead: bool = setting(True, "the sender's critic counts what future states do for obedience")

    def init(self, observations: int, signals: int, actions: int) -> Array:
        shape = (1, 1, 1) if self.form == "sampled" else (observations, actions, signals)
        return jnp.full(shape, _FIRST_MULTIPLIER)

    def press(
        self,
        multipliers: Array,
        situation: Situation,
        scales: tuple[Array, Array],
        exploration: float,
        progress: Array | float,
    ) -> Pressure:
        """One step of the handler. `scales` are the sender's and the receiver's standard units."""
        pooled = self.form == "sampled"
        cells = situation.observations * (not pooled)
        gains, margins, differences = (
            self._pooled(situation, scales[1])
            if pooled
            else self._separate(situation, scales[1], exploration)
        )
        if self.margin is None:  # a margin costs its multiplier, so ask for less where it is dear
            margins /= jnp.sqrt(jnp.maximum(multipliers / _DEAR_MULTIPLIER, 1))
        threshold = self.threshold / scales[1] * (differences > 0)
        auto = _AUTO_CAP_BY_ACTION if (self.handler, self.form) == ("dual", "action") else _AUTO_WEIGHT
        weight: Any = auto if self.weight is None else self.weight * scales[1] / scales[0]

        def pool(values: Array) -> Array:
            totals = jax.ops.segment_sum(values, cells, len(multipliers))
            return totals.sum(axis=-1, keepdims=True) if pooled else totals

        mass = situation.scheme * (situation.sent if pooled else situation.visits[:, None])
        usage = pool(mass)[:, None]
        violation = threshold + margins * usage - pool(mass[:, None] * gains)
        attention = jnp.ones((len(multipliers), 1, 1))
        if self.handler == "stringent":
            slack = gains - margins[cells]
            bonus = weight * jnp.sum(
                slack, axis=1, where=situation.scheme[:, None] * slack < threshold[cells]
            )
        else:
            force = weight * (violation > 0)
            if self.handler == "dual":
                # Per use of the signal, so that rare signals are corrected about as fast as common ones.
                # But shrunk where a few samples would make it mostly noise.
                doubt = 0.1 * usage.mean(axis=-1, keepdims=True) + _SAMPLES_TO_TRUST / situation.samples
                attention = jnp.maximum(differences.max(axis=(1, 2), keepdims=True), 1e-4)
                relative = (threshold + (violation - threshold) / attention) / (usage + doubt)
                # Large multipliers move by a share of their size: small stakes can need very large ones.
                relative *= jnp.maximum(multipliers, 1)
                multipliers = jnp.clip(multipliers + self.step * (1 - progress) * relative, 0, weight)
                force = jnp.clip(multipliers + self.augmentation * relative, 0, weight)
            bonus = _unrolled_sum(lambda x: force[:, x][cells] * gains[:, x], gains.shape[1])
            bonus -= jnp.sum(force * margins, axis=1)[cells]
        if pooled:
            bonus *= situation.sent / jnp.maximum(situation.visits[:, None], 1e-12)
        return Pressure(
            bonus, attention[cells, 0], multipliers, jnp.maximum(violation, 0).max(axis=1).sum() * scales[1]
        )

    def _separate(self, situation: Situation, scale: Array, exploration: float) -> _Constraints:
        """One constraint for each observation, signal and deviation."""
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

        # No margin can separate two equal responses, so it is asked only as far as they differ.
        between = self._action_margins(situation, scale, exploration)
        shifts = [responses[:, None, :, a] - deviations[..., a, None] for a in range(actions)]
        margins = _unrolled_sum(lambda a: shifts[a] * between[:, a, :, None], actions)
        differences = _unrolled_sum(lambda a: jnp.abs(shifts[a]), actions) / 2
        return _Constraints(following[:, None] - deviating[..., None], jnp.maximum(margins, 0), differences)

    def _pooled(self, situation: Situation, scale: Array) -> _Constraints:
        """One constraint over the signals that were drawn, each against the mean of the others."""
        following = signal_values(situation.responses, situation.observations, situation.receiver_values)
        others = (following.sum(axis=-1, keepdims=True) - following) / (following.shape[-1] - 1)
        margin = 0.0 if self.margin is None else self.margin / scale
        return _Constraints((following - others)[:, None], jnp.full((1, 1, 1), margin), jnp.ones((1, 1, 1)))

    def _action_margins(self, situation: Situation, scale: Array, exploration: float) -> Array:
        """By how much [O, A, A] the first action must beat the second."""
        observations, _, actions = situation.responses.shape
        if self.margin is not None:
            return jnp.broadcast_to(
                self.margin / scale * (1 - jnp.eye(actions)), (observations, actions, actions)
            )
        # The receiver values deviations by its few exploring steps, and must see the gain through that noise.
        noise = jnp.sqrt(observations * actions / (exploration * situation.samples))
        # But an action that is never much better than another, or is its twin, can be asked for little.
        values, visits = situation.receiver_values, situation.visits[:, None, None]
        lead = jnp.maximum(values[:, :, None] - values[:, None], 0)
        total, seen = (
            jax.ops.segment_sum(x, situation.observations, observations) for x in (visits * lead, visits)
        )
        return jnp.minimum(
            jnp.minimum(_NOISE_MARGIN * noise, _LARGEST_AUTO_MARGIN), total / (2 * seen + 1e-12)
        )
