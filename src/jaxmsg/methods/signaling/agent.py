"""The settings that the sender and the actor-critic receiver share, and the models that follow from them."""

from typing import Any

from jax import Array

from jaxmsg.core.errors import InputError
from jaxmsg.core.settings import setting
from jaxmsg.games.signaling.interface import Layout
from jaxmsg.learning.learner import Learner, schedule
from jaxmsg.learning.models import Model
from jaxmsg.learning.network_parts import Inputs, MLPNetwork, Network
from jaxmsg.learning.networks import Activation


class Agent(Learner):
    network: Network = setting(MLPNetwork(), "kind of network; grid and conv need a game on a grid")
    width: int = setting(64, "units in each hidden layer", ge=1, le=4096)
    depth: int = setting(2, "hidden layers; 0 is a linear model", ge=0, le=16)
    critic_width: int | None = setting(None, "width of critics; auto: as the policy", ge=1, le=4096)
    critic_depth: int | None = setting(None, "depth of critics; auto: as the policy", ge=0, le=16)
    activation: Activation = setting("relu", "nonlinearity of hidden layers")
    critic_learning_rate: float = setting(3e-3, "first step size for critics", ge=0)
    target_rate: float | None = setting(
        None, "how far target critics move each update; auto: no target networks", gt=0, le=1
    )
    entropy: float = setting(0.3, "entropy bonus at the first update, in standard reward units", ge=0)
    final_entropy: float = setting(0.001, "entropy bonus at the last update", ge=0)
    entropy_decay: float = setting(6.0, "the bonus moves between them as (1 - progress)^decay", ge=0)
    revival: float = setting(1.0, "pull towards good choices that the policy has abandoned", ge=0)

    def check_layout(self, layout: Layout) -> None:
        if self.network.needs_grid and not (layout.grid and layout.state_sizes):
            raise InputError(f"network={self.network.name} needs a game on a grid")

    def entropy_bonus(self, progress: Array | float) -> Any:
        return schedule(self.entropy, self.final_entropy, progress, self.entropy_decay)

    def policy(self, inputs: Inputs, outputs: int, progress: Array | float = 0.0) -> Model:
        network = self.network.module(inputs, (self.width,) * self.depth, outputs, self.activation)
        return Model(network, inputs.example, self.transformation(progress))

    def critic(self, inputs: Inputs, outputs: int, progress: Array | float = 0.0) -> Model:
        depth = self.depth if self.critic_depth is None else self.critic_depth
        network = self.network.module(
            inputs, (self.critic_width or self.width,) * depth, outputs, self.activation
        )
        learner = self.replace(learning_rate=self.critic_learning_rate, beta1=0.9, beta2=0.999)
        return Model(network, inputs.example, learner.transformation(progress), self.target_rate)
