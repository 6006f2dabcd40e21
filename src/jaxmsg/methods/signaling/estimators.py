"""Estimators: from what each signal is worth to a gradient for the sender."""

import abc
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxmsg.core.parts import Part
from jaxmsg.core.settings import setting
from jaxmsg.methods.signaling.gradient import pathwise_gradient, score_function_gradient, signaling_gradient


class EstimatorInputs(NamedTuple):
    """A batch of T steps of E episodes, whose states are R rows, for a sender with M signals."""

    log_scheme: Array  # [R, M]
    values: Array  # [R, M]: what the objective says that each signal is worth
    visits: Array  # [R], summing to 1
    rows: Array  # [T, E]: each step's row
    signals: Array  # [T, E]: the signal that was sent
    weights: Array  # [T, E], summing to 1
    # Only for an estimator that `differentiates_receiver`:
    action_advantages: Array | None = None  # [T, E]: W(s, a) - V(s) of the action that was taken
    slopes: Array | None = None  # [T, E, M]: the derivative of that action's log Pr by the one-hot signal


class Estimator(Part, abc.ABC):
    """Turns what each signal is worth into a gradient for the sender."""

    # Whether the gradient has no noise from the signals that were drawn, so that it may be magnified.
    sums_over_signals: ClassVar[bool] = False
    differentiates_receiver: ClassVar[bool] = False

    @abc.abstractmethod
    def gradient(self, inputs: EstimatorInputs, key: Array) -> Array:
        """The direction [R, M] in which `inputs.log_scheme` should rise."""


class Marginal(Estimator, name="marginal"):
    """Sums over every signal."""

    sums_over_signals: ClassVar[bool] = True

    def gradient(self, inputs: EstimatorInputs, key: Array) -> Array:
        return signaling_gradient(inputs.log_scheme, inputs.visits, inputs.values)


class ScoreFunction(Estimator, name="score-function"):
    """REINFORCE on the signals that were sent, with the state's value as a baseline."""

    def gradient(self, inputs: EstimatorInputs, key: Array) -> Array:
        baselines = jnp.sum(jnp.exp(inputs.log_scheme) * inputs.values, axis=-1)
        advantages = inputs.values[inputs.rows, inputs.signals] - baselines[inputs.rows]
        return score_function_gradient(
            inputs.log_scheme, inputs.rows, inputs.signals, inputs.weights * advantages
        )


class Gumbel(Estimator, name="gumbel"):
    """The paper's: (W - V) (grad log phi + c grad log pi). The second term is biased."""

    differentiates_receiver: ClassVar[bool] = True
    temperature: float = setting(1.0, "temperature of the Gumbel-softmax sample", gt=0)
    pathwise_weight: float = setting(2.0, "weight of the term through the receiver", ge=0)

    def gradient(self, inputs: EstimatorInputs, key: Array) -> Array:
        assert inputs.action_advantages is not None and inputs.slopes is not None
        samples = (inputs.log_scheme, inputs.rows, inputs.signals, inputs.weights * inputs.action_advantages)
        through_receiver = pathwise_gradient(*samples, inputs.slopes, key, self.temperature)
        return score_function_gradient(*samples) + self.pathwise_weight * through_receiver
