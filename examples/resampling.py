"""An estimator, for --set sender.estimator=examples/resampling.py:Resampling"""

import jax
from jax import Array

import jaxmsg


class Resampling(jaxmsg.Estimator):
    """REINFORCE on a few fresh signals for each state, each with the mean of the others as its baseline."""

    draws: int = jaxmsg.setting(4, "signals drawn for each state", ge=2)

    def gradient(self, inputs: jaxmsg.EstimatorInputs, key: Array) -> Array:
        rows, signals = inputs.log_scheme.shape
        drawn = jax.nn.one_hot(
            jax.random.categorical(key, inputs.log_scheme, shape=(self.draws, rows)), signals
        )
        values = (drawn * inputs.values).sum(axis=-1, keepdims=True)
        return (
            inputs.visits[:, None] * (drawn * (values - values.mean(axis=0))).sum(axis=0) / (self.draws - 1)
        )
