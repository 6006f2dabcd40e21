"""A handler, for --set obedience.handler=examples/pid.py:PID"""

import jax.numpy as jnp
from jax import Array

import jaxmsg


class PID(jaxmsg.Dual):
    """Dual ascent integrates the error. This adds terms for the error itself and for its change."""

    proportional: float = jaxmsg.setting(1.0, "gain on the present error", ge=0)
    derivative: float = jaxmsg.setting(1.0, "gain on the change in the error", ge=0)

    def init(self, multipliers: Array) -> Array:
        return jnp.zeros_like(multipliers)  # the error of the step before

    def update(
        self, inputs: jaxmsg.HandlerInputs, state: Array, multipliers: Array
    ) -> jaxmsg.ConstraintUpdate:
        dual = super().update(inputs, None, multipliers)
        extra = self.proportional * inputs.error + self.derivative * (inputs.error - state)
        return dual._replace(applied=jnp.clip(dual.applied + extra, 0, inputs.weight), state=inputs.error)
