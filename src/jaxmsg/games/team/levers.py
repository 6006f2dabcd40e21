"""The lever game (Sukhbaatar et al. 2016)."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.draws import distinct
from jaxmsg.core.errors import InputError
from jaxmsg.core.settings import setting
from jaxmsg.games.team.interface import TeamGame, TeamLayout


class Group(NamedTuple):
    ids: Array
    pulled: Array


class Levers(TeamGame):
    """Agents drawn from a pool each see only their own id, and are paid for pulling different levers."""

    agents: int = setting(5, "number of agents in a game, and of levers", ge=2, le=64)
    pool: int = setting(500, "size of the pool that a game's agents are drawn from", ge=2, le=100_000)

    def check(self) -> None:
        super().check()
        if self.pool < self.agents:
            raise InputError(f"game.pool={self.pool}: must be at least game.agents, {self.agents}")

    @property
    def layout(self) -> TeamLayout:
        return TeamLayout(self.agents, self.agents, 1, (self.pool,))

    def reset(self, key: Array) -> Group:
        return Group(distinct(jax.random.uniform(key, (self.agents,)), self.pool), jnp.full(self.agents, -1))

    def observe(self, state: Group) -> Array:
        return state.ids[:, None]

    def step(self, key: Array, state: Group, actions: Array) -> tuple[Group, Array, Array]:
        share = jnp.any(actions[:, None] == jnp.arange(self.agents), axis=0).mean()
        return state._replace(pulled=actions), jnp.full(self.agents, share), jnp.asarray(True)

    def answers(self, state: Group) -> Array:
        return jnp.sum(state.ids[:, None] > state.ids, axis=1)

    def outcome(self, state: Group, returns: Array) -> dict[str, Array]:
        return {"score": returns[0], "score_from_zero": (returns[0] * self.agents - 1) / (self.agents - 1)}

    def draw(self, state: Group, ax: Any) -> None:
        ax.set_axis_off()
        ax.set(xlim=(-1, self.agents), ylim=(-0.3, 1.3))
        for place, agent in enumerate(np.argsort(state.ids)):
            ax.text(place, 1.05, f"id {state.ids[agent]}", ha="center")
            ax.text(place, -0.15, f"lever {place}", ha="center", fontsize="small")
            if state.pulled[agent] >= 0:
                ax.plot([place, state.pulled[agent]], [1, 0], "o-", color="tab:blue")
