"""The settings of gradient descent, and schedules. `progress` runs from 0 to 1 over a run."""

import abc
from typing import Any, Literal

import optax
from jax import Array

from jaxmsg.core.parts import Opaque, Part
from jaxmsg.core.settings import Settings, setting


class LayerWise(optax.GradientTransformation):
    """Marks an optimiser that gets a network's tree of parameters. Ours are faster on one flat vector."""


class Optimiser(Part, abc.ABC):
    """A key of this kind also takes an optax transformation, or a function from a learning rate to one."""

    @abc.abstractmethod
    def transformation(self, learner: Any, learning_rate: Any) -> optax.GradientTransformation:
        """`learning_rate` is the present value of the `learner`'s schedule."""

    @classmethod
    def adopt(cls, foreign: Any) -> "Optimiser | None":
        fits = isinstance(foreign, optax.GradientTransformation) or (
            callable(foreign) and not isinstance(foreign, type)
        )
        return OptaxOptimiser(_optimiser=Opaque(foreign)) if fits else None


class Adam(Optimiser, name="adam"):
    def transformation(self, learner: Any, learning_rate: Any) -> optax.GradientTransformation:
        return learner.clipped(optax.adam(learning_rate, learner.beta1, learner.beta2))


class AdamW(Optimiser, name="adamw"):
    weight_decay: float = setting(1e-4, "share of each parameter that a step of size 1 removes", ge=0)

    def transformation(self, learner: Any, learning_rate: Any) -> optax.GradientTransformation:
        return learner.clipped(
            optax.adamw(learning_rate, learner.beta1, learner.beta2, weight_decay=self.weight_decay)
        )


class RMSProp(Optimiser, name="rmsprop"):
    def transformation(self, learner: Any, learning_rate: Any) -> optax.GradientTransformation:
        return learner.clipped(optax.rmsprop(learning_rate, learner.beta2, eps_in_sqrt=False))


class SGD(Optimiser, name="sgd"):
    def transformation(self, learner: Any, learning_rate: Any) -> optax.GradientTransformation:
        return learner.clipped(optax.sgd(learning_rate))


class OptaxOptimiser(Optimiser):
    """A transformation is used as it is. A function gets our learning rate, and follows our clipping."""

    _optimiser: Opaque

    def transformation(self, learner: Any, learning_rate: Any) -> optax.GradientTransformation:
        given = self._optimiser.value
        return LayerWise(*(learner.clipped(given(learning_rate)) if callable(given) else given))


class Learner(Settings):
    optimiser: Optimiser = setting(Adam(), "kind of gradient descent")
    learning_rate: float = setting(3e-3, "first step size", ge=0)
    anneal: float = setting(1.0, "step sizes are scaled by (1 - anneal x progress)^2", ge=0, le=1)
    beta1: float = setting(0.9, "Adam's momentum", ge=0, lt=1)
    beta2: float = setting(0.99, "the optimiser's memory of squared gradients", ge=0, lt=1)
    clip: float = setting(1.0, "largest gradient", gt=0)
    clip_by: Literal["norm", "entry"] = setting("norm", "what clip limits")

    def transformation(self, progress: Array | float) -> optax.GradientTransformation:
        return self.optimiser.transformation(self, schedule(self.learning_rate, 0, self.anneal * progress, 2))

    def clipped(self, step: optax.GradientTransformation) -> optax.GradientTransformation:
        clip = optax.clip_by_global_norm if self.clip_by == "norm" else optax.clip
        return optax.chain(clip(self.clip), step)


def schedule(first: float, last: float, progress: Array | float, power: Any = 1) -> Any:
    """From `first` to `last` as (1 - progress)^power."""
    return optax.polynomial_schedule(first, last, power, transition_steps=1)(progress)
