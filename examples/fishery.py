"""A game written as a class: jaxmsg train examples/fishery.py:Fishery"""

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg import FiniteGame, Layout, Names, Transitions, setting


class Fishery(FiniteGame):
    """A warden counts the fish and wants many. A fisher cannot count them, and pays for each trip."""

    levels: int = setting(6, "sizes that the stock can have", ge=2, le=100)
    growth: float = setting(0.4, "chance that a resting stock grows", ge=0, le=1)
    trip_cost: float = setting(0.3, "cost of a trip; a full stock gives a catch of 1")

    @property
    def layout(self) -> Layout:
        return Layout(actions=2, signals=2, state_sizes=(self.levels,), horizon=30)

    @property
    def names(self) -> Names:
        return Names(actions=("rest", "fish"), codes=("stock",))

    def reset(self, key: Array) -> Array:
        return jax.random.randint(key, (1,), 0, self.levels)

    def rewards(self, state: Array, action: Array) -> tuple[Array, Array]:
        stock = state[0] / (self.levels - 1)
        return stock, action * (stock - self.trip_cost)

    def move(self, chance: Array, state: Array, action: Array) -> Array:
        change = jnp.where(action == 1, -1, jax.random.bernoulli(chance, self.growth))
        return jnp.clip(state + change, 0, self.levels - 1)

    def prior(self) -> Array:
        return jnp.full(self.levels, 1 / self.levels)

    def transitions(self) -> Transitions:
        stock = jnp.arange(self.levels)
        down, same, up = (
            jax.nn.one_hot(jnp.clip(stock + by, 0, self.levels - 1), self.levels) for by in (-1, 0, 1)
        )
        rest = self.growth * up + (1 - self.growth) * same
        return Transitions.from_table(jnp.stack([rest, down], axis=1))
