"""A constraint, for --set obedience.form=examples/outside_option.py:OutsideOption"""

import jax

import jaxmsg


class OutsideOption(jaxmsg.Constraint):
    """The only deviation is to ignore the signal, and take the action that is best without it."""

    def slacks(self, inputs: jaxmsg.ConstraintInputs) -> jaxmsg.Slacks:
        observations, _, actions = inputs.responses.shape
        weighted = inputs.visits[:, None] * inputs.receiver_values
        uninformed = jax.ops.segment_sum(weighted, inputs.observations, observations).argmax(axis=-1)
        return jaxmsg.obedience_slacks(inputs, jax.nn.one_hot(uninformed, actions)[:, None])
