"""A method: jaxmsg train examples/doors.py:Doors --method examples/evolution.py:Evolution"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

import jaxmsg


class State(NamedTuple):
    key: Array
    weights: Array  # [agents, what all observe, actions]


class Evolution(jaxmsg.TeamTrainer):
    """Evolution strategies on linear agents that tell each other all that they see."""

    updates: int = jaxmsg.setting(100, "generations", traced=True, ge=1)
    episodes: int = jaxmsg.setting(16, "episodes that each mutant plays", ge=1)
    mutants: int = jaxmsg.setting(32, "teams in a generation", ge=2)
    noise: float = jaxmsg.setting(0.3, "size of a mutation", gt=0)

    @property
    def steps_per_update(self) -> int:
        return self.mutants * super().steps_per_update

    def init(self, key: Array) -> State:
        layout, seen = self.game.layout, self.game.observe(self.game.reset(key))
        return State(key, jnp.zeros((layout.agents, seen.size, layout.actions)))

    def policy(self, state: State, game: jaxmsg.TeamGame, starts: Any) -> jaxmsg.Policy:
        def act(memory: None, turn: Any) -> tuple[None, Array, None]:
            told = jax.vmap(lambda one: game.observe(one).ravel())(turn.states)
            return memory, jnp.where(turn.legal, told @ state.weights, -jnp.inf).argmax(axis=-1), None

        return jaxmsg.Policy(act)

    def update(self, state: State) -> tuple[State, dict[str, Array]]:
        key, noise_key, play_key = jax.random.split(state.key, 3)
        mutations = self.noise * jax.random.normal(noise_key, (self.mutants, *state.weights.shape))

        def fitness(mutation: Array) -> Array:
            steps, _ = self.play(state._replace(weights=state.weights + mutation), play_key, self.episodes)
            return steps.rewards.sum(axis=0).mean()

        returns = jax.vmap(fitness)(mutations)
        step = jnp.tensordot(jax.nn.standardize(returns), mutations, 1) / self.mutants
        return State(key, state.weights + step), {"mutant_return": returns.mean()}
