"""The recurrent Q-network of RIAL and DIAL."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.learning.networks import GRU, MLP


class QNetwork(nn.Module):
    """Stacked GRUs on the summed embeddings of the observation, the incoming messages and `facts`.

    `facts` are integer codes: the agent's index, its last action and, under RIAL, its last message. If
    `clock` is not 0, `time` is also an input, as a one-hot of that size. If `timed`, each step has its own
    weights for writing and reading messages. `batch_norm` uses the batch's statistics while `batch_stats`
    is mutable, and the stored ones otherwise.
    """

    observation_sizes: tuple[int, ...] | None
    fact_sizes: tuple[int, ...]
    width: int
    layers: int
    actions: int
    message_outputs: int
    message_gain: float
    clock: int
    timed: bool
    batch_norm: bool

    def __call__(self, observation: Array, heard: Array, facts: Array) -> tuple[Array, Array]:
        memory = (jnp.zeros((len(facts), self.width)),) * self.layers
        return self.step(memory, self.encode(observation), heard, facts, facts[:, 0])[1:]

    @nn.compact
    def encode(self, observation: Array) -> Array:
        if self.observation_sizes:
            return MLP(self.observation_sizes, (), self.width, gain=1, name="codes")(observation)
        hidden = nn.Dense(self.width, name="floats")(self._normalised(observation, "floats_norm"))
        return nn.Dense(self.width, name="hidden")(self._normalised(nn.relu(hidden), "hidden_norm"))

    @nn.compact
    def step(
        self, memory: tuple[Array, ...], seen: Array, heard: Array, facts: Array, time: Array
    ) -> tuple[tuple[Array, ...], Array, Array]:
        """The next memory, the action values, and the outputs that make a message."""

        def linear(name: str, outputs: int, gain: float, inputs: Array) -> Array:
            return MLP(None, (), outputs, gain=gain, name=name)(inputs)

        heard, now = (
            self._normalised(heard, "heard_norm"),
            jax.nn.one_hot(time.clip(max=self.clock - 1), self.clock),
        )
        # `facts` get small initial weights: while exploring, the last action is mostly noise.
        layer = seen + nn.relu(linear("heard", self.width, 1, heard))
        layer += MLP(self.fact_sizes, (), self.width, name="facts")(facts)
        if self.clock:
            layer += linear("clock", self.width, 0.7 * self.clock**0.5, now)
        if self.timed:
            slots = (now[..., None] * heard[:, None]).reshape(len(heard), -1)
            layer += linear("read", self.width, self.clock**0.5, slots)
        states = []
        for index, state in enumerate(memory):
            states.append(layer := GRU(name=f"gru{index}")(state, layer))
        top = nn.relu(linear("top", self.width, 1, layer))
        message = linear("message", self.message_outputs, 0.1 if self.timed else self.message_gain, top)
        if self.timed:
            each = linear("write", self.clock * self.message_outputs, 2, seen)
            message += jnp.sum(
                now[..., None] * each.reshape(len(top), self.clock, self.message_outputs), axis=1
            )
        return tuple(states), linear("values", self.actions, 0.1, top), message

    def _normalised(self, values: Array, name: str) -> Array:
        if not self.batch_norm:
            return values
        stored = not self.is_mutable_collection("batch_stats")
        return nn.BatchNorm(use_running_average=stored, name=name)(values)
