"""One agent's actor and critic, with the GRU cell that updates its latent guess with a neighbour's."""

import flax.linen as nn
from jax import Array

from jaxmsg.learning.networks import GRU, MLP


class Reasoner(nn.Module):
    """With a `size` of 0 there is no latent guess and no cell: a plain actor-critic."""

    observation_sizes: tuple[int, ...] | None
    hidden: tuple[int, ...]
    size: int
    actions: int

    def setup(self) -> None:
        self.trunk = MLP(self.observation_sizes, self.hidden[:-1], self.hidden[-1], gain=1)
        self.latent = MLP(None, (), self.size, gain=1)
        self.critic = MLP(None, (), 1)
        self.cell = GRU()
        self.actor = MLP(None, (), self.actions)

    def __call__(self, observation: Array) -> Array:
        guess, _ = self.guess(observation)
        return self.logits(self.listen(guess, guess) if self.size else guess)

    def guess(self, observation: Array) -> tuple[Array, Array]:
        """The level-0 guess, and the value. The critic hears no message."""
        features = nn.relu(self.trunk(observation))
        return nn.relu(self.latent(features)) if self.size else features, self.critic(features)[..., 0]

    def listen(self, own: Array, heard: Array) -> Array:
        return self.cell(own, heard)

    def logits(self, guess: Array) -> Array:
        return self.actor(guess)
