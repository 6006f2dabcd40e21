"""A receiver, for --set receiver.kind=examples/q_learner.py:QLearner"""

import jax
import jax.numpy as jnp
from jax import Array

import jaxmsg


class QLearner(jaxmsg.Receiver):
    """Keeps a table of each action's immediate reward, and picks by a softmax of it."""

    rate: float = jaxmsg.setting(0.05, "how far the table moves towards a batch's means", gt=0, le=1)
    temperature: float = jaxmsg.setting(0.01, "of the softmax, in standard reward units", gt=0)

    def init(self, key: Array, layout: jaxmsg.Layout) -> Array:
        return jnp.zeros((layout.observations, layout.signals, layout.actions))

    def responses(self, state: Array, layout: jaxmsg.Layout) -> Array:
        return jax.nn.softmax(state / self.temperature)

    def update(
        self, state: Array, layout: jaxmsg.Layout, inputs: jaxmsg.ReceiverInputs
    ) -> tuple[Array, dict]:
        steps, zeros = inputs.trajectory, jnp.zeros_like(state)
        cells = steps.observations, steps.signals, steps.actions
        errors = inputs.normaliser(steps.rewards) - state[cells]
        totals, weights = zeros.at[cells].add(steps.weights * errors), zeros.at[cells].add(steps.weights)
        return state + self.rate * totals / weights.clip(1e-12), {}
