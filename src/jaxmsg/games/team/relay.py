"""A game that cannot be won without messages."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.core.settings import setting
from jaxmsg.games.team.interface import TeamGame, TeamLayout


class Secret(NamedTuple):
    symbol: Array
    named: Array


class Relay(TeamGame):
    """The first agent sees a symbol, and all earn 1 if the last one names it."""

    agents: int = setting(3, "agents in the row", ge=2, le=64)
    symbols: int = setting(3, "number of possible symbols", ge=2, le=256)

    @property
    def layout(self) -> TeamLayout:
        return TeamLayout(self.agents, self.symbols, 1, (self.symbols + 1,))

    @property
    def start_count(self) -> int:
        return self.symbols

    def start(self, index: Array) -> Secret:
        return Secret(index, jnp.full((), -1))

    def reset(self, key: Array) -> Secret:
        return self.start(jax.random.randint(key, (), 0, self.symbols))

    def observe(self, state: Secret) -> Array:
        return jnp.where(jnp.arange(self.agents) == 0, state.symbol + 1, 0)[:, None]

    def step(self, key: Array, state: Secret, actions: Array) -> tuple[Secret, Array, Array]:
        won = actions[-1] == state.symbol
        return state._replace(named=actions[-1]), jnp.full(self.agents, 1.0 * won), jnp.asarray(True)

    def draw(self, state: Secret, ax: Any) -> None:
        ax.set_axis_off()
        ax.plot(range(self.agents), [0] * self.agents, "o-", markersize=14)
        ax.set(xlim=(-1, self.agents), ylim=(-1, 1))
        ax.text(0, 0.15, f"sees {state.symbol}", ha="center")
        if state.named >= 0:
            ax.text(self.agents - 1, 0.15, f"names {state.named}", ha="center")
