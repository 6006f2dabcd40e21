"""The speakers, or the listeners: stacked networks that learn from play and from advice."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.core.batching import row, vmap_leading
from jaxmsg.games.graphs import Neighbours
from jaxmsg.learning.distributions import chosen, entropy, log_softmax
from jaxmsg.learning.models import Model, Weights


class Population(NamedTuple):
    """`weights` are stacked by agent. `baseline` is the running mean of earlier batches' mean rewards."""

    weights: Weights
    baseline: Array


class Games(NamedTuple):
    """What one player saw and did in a batch [E]."""

    candidates: Array
    tokens: Array
    actions: Array
    rewards: Array


@dataclasses.dataclass(frozen=True)
class Role:
    model: Model
    agents: int
    temperature: float = 1.0

    def init(self, key: Array) -> Population:
        return Population(vmap_leading(self.model.init, jax.random.split(key, self.agents)), jnp.zeros(()))

    def log_policy(self, parameters: Array, candidates: Array, tokens: Array) -> Array:
        return log_softmax(self.model.apply(parameters, candidates, tokens) / self.temperature)

    def learn(
        self,
        population: Population,
        player: Array,
        games: Games,
        advisees: Neighbours,
        bonus: float,
        step: Array,
    ) -> tuple[Population, Array]:
        """One REINFORCE step. Also returns the number of samples that were advice.

        The player gets a sample for every game, and each neighbour one for every game that was won. The loss
        is the mean over all samples of -(r - baseline) log pi(action) - bonus * entropy. An agent with no
        samples keeps its weights and optimiser state. Only the player and its neighbours are computed.
        """
        members = jnp.append(player, jnp.asarray(advisees.indices)[player])
        rows = jnp.vstack(
            [jnp.ones_like(games.rewards), jnp.asarray(advisees.real)[player, :, None] * games.rewards]
        )
        shares = rows / rows.sum()

        def apply_gradient(weights: Weights, shares: Array) -> Weights:
            def loss(parameters: Array) -> Array:
                log_policy = self.log_policy(parameters, games.candidates, games.tokens)
                gains = (games.rewards - population.baseline) * chosen(log_policy, games.actions)
                return -jnp.sum(shares * (gains + bonus * entropy(log_policy)))

            return self.model.apply_gradient(weights, jax.grad(loss)(weights.parameters))

        stepped = vmap_leading(apply_gradient, row(population.weights, members), shares)
        written = jnp.where(rows.any(axis=1), members, self.agents)  # out of range, so not written
        weights = jax.tree.map(
            lambda old, new: old.at[written].set(new, mode="drop"), population.weights, stepped
        )
        baseline = population.baseline + (jnp.sum(shares * games.rewards) - population.baseline) / (step + 1)
        return Population(weights, baseline), rows[1:].sum()
