"""The settings of obedience, which join a constraint to a handler.

The sender ascends its own return plus sum(multiplier x slack). The derivative of that sum by the scheme is a
*bonus* for each state and signal, which is added to the signal's value.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.core.errors import InputError
from jaxmsg.core.settings import Settings, setting
from jaxmsg.methods.signaling import stabilisers
from jaxmsg.methods.signaling.constraints import BySignal, Constraint, ConstraintInputs, Slacks
from jaxmsg.methods.signaling.handlers import ConstraintUpdate, Dual, Handler, HandlerInputs

# In standard units. Constraints by action can always be met, so learned multipliers need little cap there.
_AUTO_WEIGHT, _AUTO_CAP_BY_ACTION = 20.0, 200.0
# Above zero, so that a sender starts out informative: trust is far easier kept than regained.
_FIRST_MULTIPLIER = 1.0


class ObedienceUpdate(NamedTuple):
    bonus: Array  # [R, M]
    sensitivity: Array  # [R, 1]
    multipliers: Array
    handler_state: Any
    violation: Array  # in the receiver's reward units


class Obedience(Settings):
    """The keys under `obedience.`: which constraints hold, by how much, and how they are enforced."""

    form: Constraint = setting(
        BySignal(), "deviations: to another signal, to another action, or the published pooled estimate"
    )
    handler: Handler = setting(
        Dual(), "learned multipliers, a fixed one on each violated constraint, or on each violating state"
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
    lookahead: bool = setting(True, "the sender's critic counts what future states do for obedience")
    sensitivity: bool = setting(
        True, "with dual: scale payoffs and violations by how much the receiver responds to signals"
    )

    def init(self, observations: int, signals: int, actions: int) -> tuple[Array, Any]:
        """One receiver's multipliers, and the handler's state."""
        row, by_signal = jnp.ones(1), jnp.ones((1, signals))
        responses, values = jnp.ones((observations, signals, actions)), jnp.ones((1, actions))
        example = ConstraintInputs(jnp.zeros(1, int), row, by_signal, by_signal, responses, values, row[0])
        if not isinstance(slacks := jax.eval_shape(self.form.slacks, example), Slacks):
            raise InputError(
                f"{self.form.name}.slacks must return jaxmsg.Slacks, as jaxmsg.obedience_slacks does"
            )
        multipliers = jnp.full(slacks.slack.shape, _FIRST_MULTIPLIER)
        return multipliers, self.handler.init(multipliers)

    def update(
        self,
        inputs: ConstraintInputs,
        handler_state: Any,
        multipliers: Array,
        *,
        scales: tuple[Any, Any],
        exploration: float,
        progress: Array | float,
        receivers: int = 1,
    ) -> ObedienceUpdate:
        """One step for one receiver. `scales` are the sender's and the receiver's standard units."""
        slacks = self.form.slacks(self._with_bounds(inputs, multipliers, scales[1], exploration))
        sensitivity = jnp.ones((len(multipliers), 1, 1))
        if self.sensitivity and self.handler.adaptive:
            sensitivity = stabilisers.signal_sensitivity(slacks)
        slack, error = slacks.slack, stabilisers.violation_per_use(slacks, sensitivity, inputs.samples)
        if self.handler.per_state:
            net_gains = slacks.gains - slacks.margins[slacks.groups]
            slack = inputs.scheme[:, None] * net_gains - slacks.thresholds[slacks.groups]
            error = -slack
        update = self.handler.update(
            HandlerInputs(slack, error, self._weight(*scales), progress, receivers),
            handler_state,
            multipliers,
        )
        if not isinstance(update, ConstraintUpdate):
            raise InputError(f"{self.handler.name}.update must return a jaxmsg.ConstraintUpdate")
        if len({jax.tree.structure(state) for state in (update.state, handler_state)}) > 1:
            raise InputError(
                f"{self.handler.name}.update must return a state like the one that its init gives"
            )
        violation = jnp.maximum(-slacks.slack, 0).max(axis=1).sum() * scales[1]
        bonus = (
            self._bonus(slacks, self.handler.shaped("update", update.applied, slack.shape)) * slacks.emphasis
        )
        return ObedienceUpdate(
            bonus, sensitivity[slacks.groups, 0], update.multipliers, update.state, violation
        )

    def _with_bounds(
        self, inputs: ConstraintInputs, multipliers: Array, scale: Array, exploration: float
    ) -> ConstraintInputs:
        inputs = inputs._replace(threshold=self.threshold / scale)
        if self.margin is None:
            margins = stabilisers.automatic_margins(inputs, exploration)
            return inputs._replace(
                action_margins=margins, margin_scale=stabilisers.automatic_margin_scale(multipliers)
            )
        others = 1 - jnp.eye(inputs.responses.shape[-1])
        return inputs._replace(margin=self.margin / scale, action_margins=self.margin / scale * others)

    def _weight(self, sender_scale: Array, receiver_scale: Array) -> Any:
        if self.weight is not None:
            return self.weight * receiver_scale / sender_scale
        return _AUTO_CAP_BY_ACTION if self.handler.adaptive and self.form.tests_actions else _AUTO_WEIGHT

    def _bonus(self, slacks: Slacks, applied: Array) -> Array:
        """sum_x applied x (gains - margins), as [R, M]."""
        if self.handler.per_state:
            return jnp.sum(applied * (slacks.gains - slacks.margins[slacks.groups]), axis=1)
        # The same sum, ordered so that no array has an entry for every row, deviation and signal.
        gained = sum(applied[:, x][slacks.groups] * slacks.gains[:, x] for x in range(applied.shape[1]))
        return gained - jnp.sum(applied * slacks.margins, axis=1)[slacks.groups]
