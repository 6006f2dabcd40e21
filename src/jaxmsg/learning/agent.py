"""The settings of an actor-critic, and the models and schedules that follow from them."""

from typing import Any, Literal, NamedTuple

import flax.linen as nn
import jax
from jax import Array

from jaxmsg.core.settings import setting
from jaxmsg.learning.learner import Learner, schedule
from jaxmsg.learning.models import Model
from jaxmsg.learning.networks import MLP, Activation, ConvNet, GridNet, Recurrent
from jaxmsg.learning.policy_terms import marginal, revival, soft_advantages


class Inputs(NamedTuple):
    """What a network reads: one `example`, and the `sizes` of its codes (None for floats).

    On a `grid`, `cells` are the codes that are cells, and `links` the pairs of them that matter to
    each other (by default, the first with every other). `memory` asks for a GRU of that size.
    """

    example: jax.ShapeDtypeStruct
    sizes: tuple[int, ...] | None
    grid: tuple[int, int] | None = None
    cells: tuple[int, ...] = ()
    links: tuple[tuple[int, int], ...] = ()
    memory: int = 0


class Agent(Learner):
    network: Literal["mlp", "grid", "conv"] = setting(
        "mlp", "kind of network; grid and conv need a game on a grid"
    )
    width: int = setting(64, "units in each hidden layer", ge=1, le=4096)
    depth: int = setting(2, "hidden layers; 0 is a linear model", ge=0, le=16)
    critic_width: int | None = setting(None, "width of critics; auto: as the policy", ge=1, le=4096)
    critic_depth: int | None = setting(None, "depth of critics; auto: as the policy", ge=0, le=16)
    activation: Activation = setting("relu", "nonlinearity of hidden layers")
    critic_learning_rate: float = setting(3e-3, "first step size for critics", ge=0)
    target_rate: float | None = setting(
        None, "how far target critics move each update; auto: no target networks", gt=0, le=1
    )
    discount: float = setting(0.9, "discount on the agent's own future reward", ge=0, lt=1)
    entropy: float = setting(0.3, "entropy bonus at the first update, in standard reward units", ge=0)
    final_entropy: float = setting(0.001, "entropy bonus at the last update", ge=0)
    entropy_decay: float = setting(6.0, "the bonus moves between them as (1 - progress)^decay", ge=0)
    revival: float = setting(1.0, "pull towards good choices that the policy has abandoned", ge=0)

    def direction(
        self, log_policy: Array, visits: Array, payoffs: Array, progress: Array | float, sampled: Any = None
    ) -> Array:
        """The actor's ascent direction [R, n] in `log_policy`, with its entropy bonus and revival.

        `sampled` is a part of `payoffs` whose gradient the caller estimates from samples and adds.
        """
        bonus = schedule(self.entropy, self.final_entropy, progress, self.entropy_decay)
        advantages = soft_advantages(log_policy, payoffs, bonus)
        rest = advantages if sampled is None else soft_advantages(log_policy, payoffs - sampled, bonus)
        return marginal(log_policy, visits, rest) + self.revival * revival(visits, advantages)

    def policy(self, inputs: Inputs, outputs: int, progress: Array | float = 0.0) -> Model:
        network = self._network(inputs, (self.width,) * self.depth, outputs)
        return Model(network, inputs.example, self.transformation(progress))

    def critic(self, inputs: Inputs, outputs: int, progress: Array | float = 0.0) -> Model:
        depth = self.depth if self.critic_depth is None else self.critic_depth
        network = self._network(inputs, (self.critic_width or self.width,) * depth, outputs)
        learner = self.replace(learning_rate=self.critic_learning_rate, beta1=0.9, beta2=0.999)
        return Model(network, inputs.example, learner.transformation(progress), self.target_rate)

    def _network(self, inputs: Inputs, hidden: tuple[int, ...], outputs: int) -> nn.Module:
        top = (hidden, outputs, self.activation)
        if inputs.memory:
            return Recurrent(inputs.sizes or (), inputs.memory, *top)
        if self.network == "mlp":
            return MLP(inputs.sizes, *top)
        assert inputs.sizes and inputs.grid
        if self.network == "conv":
            return ConvNet(inputs.sizes, inputs.grid, *top)
        links = inputs.links or tuple((inputs.cells[0], other) for other in inputs.cells[1:])
        return GridNet(inputs.sizes, inputs.grid, inputs.cells, links, *top)
