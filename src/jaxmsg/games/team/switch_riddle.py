"""The switch riddle (Foerster et al. 2016)."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.draws import below
from jaxmsg.core.settings import setting
from jaxmsg.games.team.interface import TeamGame, TeamLayout

WAIT, TELL = range(2)


class Prison(NamedTuple):
    """`order` is each day's occupant; `visited` has a bit for everyone who has been in, today included."""

    order: Array
    day: Array
    occupant: Array
    visited: Array


class SwitchRiddle(TeamGame):
    """Each day one agent is in the room, leaves a message there, and may announce that all have visited."""

    agents: int = setting(3, "prisoners; there are 4 x agents - 6 days", ge=2, le=16)

    @property
    def layout(self) -> TeamLayout:
        days = 4 * self.agents - 6
        return TeamLayout(self.agents, 2, days, (2,), anonymous=True, action_names=("wait", "tell"))

    @property
    def oracle(self) -> float:
        """The return of a team that sees every visit: the chance that every agent visits in time."""
        n, days = self.agents, self.layout.horizon
        return sum((-1) ** k * math.comb(n, k) * (n - k) ** days for k in range(n)) / n**days

    @property
    def start_count(self) -> int:
        return self.agents**self.layout.horizon

    def start(self, index: Array) -> Prison:
        return self._first_day(index // self.agents ** np.arange(self.layout.horizon) % self.agents)

    def reset(self, key: Array) -> Prison:
        return self._first_day(below(jax.random.uniform(key, (self.layout.horizon,)), self.agents))

    def observe(self, state: Prison) -> Array:
        return self.speaks(state).astype(int)[:, None]

    def step(self, key: Array, state: Prison, actions: Array) -> tuple[Prison, Array, Array]:
        told = jnp.any((actions == TELL) & self.speaks(state))
        reward = told * jnp.where(state.visited == 2**self.agents - 1, 1.0, -1.0)
        ended = told | (state.day == self.layout.horizon - 1)
        day = jnp.where(ended, state.day, state.day + 1)
        occupant = state.order[day]
        following = Prison(state.order, day, occupant, state.visited | 1 << occupant)
        return following, jnp.full(self.agents, reward), ended

    def legal(self, state: Prison) -> Array:
        return (np.arange(2) == WAIT) | self.speaks(state)[:, None]

    def speaks(self, state: Prison) -> Array:
        return jnp.arange(self.agents) == state.occupant

    def hears(self, state: Prison) -> Array:
        return jnp.broadcast_to(self.speaks(state)[:, None], (self.agents, self.agents))

    def outcome(self, state: Prison, returns: Array) -> dict[str, Array]:
        return {"score": returns[0] / self.oracle}

    def draw(self, state: Prison, ax: Any) -> None:
        days = np.arange(int(state.day) + 1)
        ax.scatter(days + 1, state.order[days], s=200, c=np.where(days == state.day, "tab:orange", "grey"))
        ax.set(xlim=(0.5, len(state.order) + 0.5), ylim=(self.agents - 0.5, -0.5), title="visits by day")
        ax.set_yticks([])
        for agent in range(self.agents):
            ax.text(0.55, agent - 0.2, f"agent {agent}", fontsize="small")

    def _first_day(self, order: Array) -> Prison:
        return Prison(order, jnp.zeros((), int), order[0], 1 << order[0])
