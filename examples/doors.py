"""An n-agent game: jaxmsg train examples/doors.py:Doors --method adv-infopg,dial,silent"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

import jaxmsg


class Hall(NamedTuple):
    prize: Array
    time: Array


class Doors(jaxmsg.TeamGame):
    """A scout sees which door hides a prize. At the second step a runner opens one."""

    doors: int = jaxmsg.setting(2, "doors to choose from", ge=2)
    prize: float = jaxmsg.setting(1.0, "what both earn for the right door")

    @property
    def layout(self) -> jaxmsg.TeamLayout:
        return jaxmsg.TeamLayout(agents=2, actions=self.doors, horizon=2)

    def reset(self, key: Array) -> Hall:
        return Hall(jax.random.randint(key, (), 0, self.doors), jnp.zeros((), int))

    def observe(self, state: Hall) -> Array:
        return jnp.stack([jax.nn.one_hot(state.prize, self.doors), jnp.zeros(self.doors)])

    def step(self, key: Array, state: Hall, actions: Array) -> tuple[Hall, Array, Array]:
        opens = state.time == 1
        reward = self.prize * (opens & (actions[1] == state.prize))
        return state._replace(time=state.time + 1), jnp.full(2, reward), opens
