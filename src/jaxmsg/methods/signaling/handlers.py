"""Handlers: from the constraints' slacks to their multipliers."""

import abc
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxmsg.core.parts import Part
from jaxmsg.core.settings import setting
from jaxmsg.learning.learner import schedule


class HandlerInputs(NamedTuple):
    """One receiver's constraints. The arrays have an entry for each."""

    slack: Array  # negative where the constraint is violated
    error: Array  # the violation for each use of the signal: positive where the multiplier should rise
    weight: Array  # `obedience.weight`, in standard units
    progress: Array | float  # from 0 to 1 over the run
    receivers: int


class ConstraintUpdate(NamedTuple):
    """`applied` weighs the constraints in this step. `multipliers` and `state` come back in the next."""

    applied: Array
    multipliers: Array
    state: Any = None


class Handler(Part, abc.ABC):
    """As an optax transformation is to parameters, so a handler is to multipliers, which start at 1."""

    # Whether it learns its multipliers. Only then does `obedience.sensitivity` apply.
    adaptive: ClassVar[bool] = False
    # Whether `slack`, `error` and `applied` have an entry for each state, in place of their sums.
    per_state: ClassVar[bool] = False

    def init(self, multipliers: Array) -> Any:
        """Any pytree of arrays that the handler wants to keep besides the multipliers."""
        return None

    @abc.abstractmethod
    def update(self, inputs: HandlerInputs, state: Any, multipliers: Array) -> ConstraintUpdate: ...


class Dual(Handler, name="dual"):
    """Dual ascent on an augmented Lagrangian. With e = error x max(multiplier, 1), within 0 and the weight:

    multiplier <- multiplier + step (1 - progress) e
    applied = multiplier + augmentation e / receivers
    """

    adaptive: ClassVar[bool] = True
    step: float = setting(0.2, "first step size of the multipliers; it falls linearly to 0", ge=0)
    augmentation: float = setting(5.0, "how strongly the sender reacts to present violations", ge=0)

    def update(self, inputs: HandlerInputs, state: Any, multipliers: Array) -> ConstraintUpdate:
        # Large multipliers move by a share of their size: small stakes can need very large ones.
        error = inputs.error * jnp.maximum(multipliers, 1)
        multipliers = jnp.clip(
            multipliers + schedule(self.step, 0, inputs.progress) * error, 0, inputs.weight
        )
        # The noise in every receiver's violations lands on one sender, so they share its reaction.
        applied = multipliers + self.augmentation / inputs.receivers * error
        return ConstraintUpdate(jnp.clip(applied, 0, inputs.weight), multipliers, state)


class Penalty(Handler, name="penalty"):
    """The gradient of weight x min(slack, 0)."""

    def update(self, inputs: HandlerInputs, state: Any, multipliers: Array) -> ConstraintUpdate:
        return ConstraintUpdate(inputs.weight * (inputs.slack < 0), multipliers, state)


class Stringent(Penalty, name="stringent"):
    """The same penalty on each state by itself, which forbids every lie."""

    per_state: ClassVar[bool] = True
