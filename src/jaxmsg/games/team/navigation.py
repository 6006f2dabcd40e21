"""Cooperative Navigation on a grid."""

import itertools

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.settings import setting
from jaxmsg.games.team.grid import Field, GridGame, Kind, head_for, length


class Navigation(GridGame):
    """All earn 1 at each step at which every tile is covered."""

    size: int = 6
    agents: int = setting(2, "number of agents, and of tiles", ge=2, le=5)
    steps: int = 20

    @property
    def kinds(self) -> tuple[Kind, ...]:
        return (Kind(self.agents, "tab:blue"),)

    def settle(self, key: Array, state: Field) -> tuple[Array, Array]:
        covered = (length(self.ways(state)) == 0).any(axis=0).all()
        return state.available, jnp.full(self.agents, 1.0 * covered)

    def sights(self, state: Field) -> list[Array]:
        return [self.described(self.ways(state)).reshape(self.agents, -1)]

    def script(self, state: Field) -> Array:
        """Take the assignment with the least total squared distance."""
        ways, orders = self.ways(state), np.array(list(itertools.permutations(range(self.agents))))
        costs = jnp.sum(ways**2, axis=-1)[np.arange(self.agents), orders].sum(axis=1)
        return head_for(ways, jnp.asarray(orders)[costs.argmin()])
