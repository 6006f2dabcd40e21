"""The settings of gradient descent, and schedules. `progress` runs from 0 to 1 over a run."""

from typing import Any, Literal

import optax
from jax import Array

from jaxmsg.core.settings import Settings, setting


class Learner(Settings):
    optimiser: Literal["adam", "rmsprop", "sgd"] = setting("adam", "kind of gradient descent")
    learning_rate: float = setting(3e-3, "first step size", ge=0)
    anneal: float = setting(1.0, "step sizes are scaled by (1 - anneal x progress)^2", ge=0, le=1)
    beta1: float = setting(0.9, "Adam's momentum", ge=0, lt=1)
    beta2: float = setting(0.99, "the optimiser's memory of squared gradients", ge=0, lt=1)
    clip: float = setting(1.0, "largest gradient", gt=0)
    clip_by: Literal["norm", "entry"] = setting("norm", "what clip limits")

    def transformation(self, progress: Array | float) -> optax.GradientTransformation:
        rate: Any = self.learning_rate * (1 - self.anneal * progress) ** 2
        if self.optimiser == "adam":
            step = optax.adam(rate, self.beta1, self.beta2)
        elif self.optimiser == "rmsprop":
            step = optax.rmsprop(rate, self.beta2, eps_in_sqrt=False)
        else:
            step = optax.sgd(rate)
        clip = optax.clip_by_global_norm if self.clip_by == "norm" else optax.clip
        return optax.chain(clip(self.clip), step)


def schedule(first: float, last: float, progress: Array | float, decay: float = 1.0) -> Any:
    """From `first` to `last` as (1 - progress)^decay."""
    return last + (first - last) * (1 - progress) ** decay
