"""The Coin Game (Raileanu et al. 2018)."""

import itertools
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.draws import below
from jaxmsg.core.settings import setting
from jaxmsg.games.team.grid import FAR, Field, GridGame, Kind, head_for, length

COLOURS = ("tab:red", "gold", "tab:blue")
_ORDERS = np.array(list(itertools.permutations(range(len(COLOURS)))))
_COINS_PLANNED = 4


class CoinGame(GridGame):
    """Each agent knows one good colour. At the end both earn the good coins taken, minus the bad ones."""

    agents: int = setting(2, "number of agents", ge=2, le=2)
    coins: int = setting(4, "coins of each colour", ge=1, le=6)
    payoff: Literal["linear", "squared"] = setting("linear", "whether each colour's count is squared")
    turns: bool = setting(False, "agents move in turn")

    @property
    def kinds(self) -> tuple[Kind, ...]:
        return tuple(Kind(self.coins, colour, prized=True) for colour in COLOURS)

    def colours(self, state: Field) -> Array:
        """The good colour that agent 0 knows, the one that agent 1 knows, and the bad colour."""
        return jnp.asarray(_ORDERS)[below(state.secret, len(_ORDERS))]

    def legal(self, state: Field) -> Array:
        waits = self.turns & (state.time % 2 != np.arange(2))
        return ~waits[:, None] | (np.arange(self.layout.actions) == 0)

    def settle(self, key: Array, state: Field) -> tuple[Array, Array]:
        available = state.available & (length(self.ways(state)) > 0).all(axis=0)
        counts = self._taken(available)[self.colours(state)] ** (2 if self.payoff == "squared" else 1)
        return available, jnp.full(2, (state.time == self.steps) * (counts @ np.array([1.0, 1, -1])))

    def sights(self, state: Field) -> list[Array]:
        """The agent's own colour comes first. Within a colour, the nearest coins come first."""
        ways, sights = self.ways(state), []
        for shift, count in enumerate((self.coins, 1, 1)):
            colour = (self.colours(state)[:2] + shift) % len(COLOURS)
            own = ways.reshape(2, len(COLOURS), self.coins, 2)[np.arange(2), colour]
            there = state.available.reshape(len(COLOURS), self.coins)[colour]
            sights += [
                self.listed(own, length(own), there, count),
                self._taken(state.available)[colour, None] / 2,
            ]
        return sights

    def script(self, state: Field) -> Array:
        """Each follows the route that gathers the most of its own colour in the time left."""
        ways, between = self.ways(state), length(self.ways(state, state.objects))
        orders = np.array(list(itertools.permutations(range(self.coins), min(self.coins, _COINS_PLANNED))))
        routes = self.colours(state)[:2, None, None] * self.coins + orders
        first = length(ways)[np.arange(2)[:, None, None], routes[..., :1]]
        legs = jnp.concatenate([first, between[routes[..., :-1], routes[..., 1:]]], axis=-1)
        arrivals = jnp.cumsum(jnp.where(state.available[routes], legs, FAR), axis=-1)
        left = (self.steps - state.time + self.turns) // (1 + self.turns)
        best = jnp.sum(jnp.where(arrivals <= left, FAR - arrivals, 0), axis=-1).argmax(axis=-1)
        targets = routes[np.arange(2), best, 0]
        moves = (
            state.available[targets] & (arrivals[np.arange(2), best, 0] <= left) & self.legal(state)[:, -1]
        )
        return head_for(ways, targets) * moves

    def draw(self, state: Field, ax: Any) -> None:
        super().draw(state, ax)
        for label, colour in zip(ax.texts, np.asarray(self.colours(state)), strict=False):
            label.get_bbox_patch().set(edgecolor=COLOURS[colour], linewidth=2.5)

    def _taken(self, available: Array) -> Array:
        return self.coins - available.reshape(len(COLOURS), self.coins).sum(axis=1)
