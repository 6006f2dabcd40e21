"""The recurrent Q-network of RIAL and DIAL."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from jaxmsg.learning.networks import GRU, MLP


class QNetwork(nn.Module):
    """The sum of three codes, of the observation, of what was heard and of `facts`, feeds stacked GRUs.

    `facts` are integer codes: who the agent is, and what it last did. With `batch_norm`, images and
    messages are normalised by the batch while the statistics are mutable, and by those stored otherwise.
    """

    observation_sizes: tuple[int, ...] | None
    fact_sizes: tuple[int, ...]
    width: int
    layers: int
    actions: int
    message_outputs: int
    gains: tuple
    batch_norm: bool

    def __call__(self, observation: Array, heard: Array, facts: Array) -> Array:
        memory = (jnp.zeros((len(facts), self.width)),) * self.layers
        return self.step(memory, self.encode(observation), heard, facts)[1]

    @nn.compact
    def encode(self, observation: Array) -> Array:
        if self.observation_sizes:
            return MLP(self.observation_sizes, (), self.width, gain=1, name="codes")(observation)
        hidden = nn.Dense(self.width, name="floats")(self._normalised(observation, "floats_norm"))
        return nn.Dense(self.width, name="hidden")(self._normalised(nn.relu(hidden), "hidden_norm"))

    @nn.compact
    def step(
        self, memory: tuple[Array, ...], seen: Array, heard: Array, facts: Array
    ) -> tuple[tuple[Array, ...], Array]:
        message = nn.relu(nn.Dense(self.width, name="heard")(self._normalised(heard, "heard_norm")))
        layers = [seen + message + MLP(self.fact_sizes, (), self.width, gain=1, name="facts")(facts)]
        for index, state in enumerate(memory):
            layers.append(GRU(name=f"gru{index}")(state, layers[-1]))
        top = nn.relu(nn.Dense(self.width, name="top")(layers[-1]))
        values = MLP(None, (), self.actions, gain=self.gains[0] / 10, name="values")(top)
        message = MLP(None, (), self.message_outputs, gain=self.gains[1] / 10, name="message")(top)
        return tuple(layers[1:]), jnp.concatenate([values, message], axis=-1)

    def _normalised(self, values: Array, name: str) -> Array:
        if not self.batch_norm:
            return values
        stored = not self.is_mutable_collection("batch_stats")
        return nn.BatchNorm(use_running_average=stored, name=name)(values)
