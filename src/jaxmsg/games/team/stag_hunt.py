"""Stag Hunt, as relational forward models were studied on it."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.core.settings import setting
from jaxmsg.games.team.grid import FAR, Field, GridGame, Kind, head_for, length

_STAGS_SEEN = _APPLES_SEEN = 3


class StagHunt(GridGame):
    """An apple pays whoever takes it. A stag pays more, but needs two agents. Both reappear in place."""

    size: int = 10
    steps: int = 32
    stags: int = setting(3, "number of stags", ge=1, le=16)
    apples: int = setting(12, "number of apples", ge=1, le=64)
    stag_side: int = setting(2, "cells along a stag's side", ge=1, le=4)
    stag_reward: float = setting(10.0, "reward for each agent on a stag that is caught")
    apple_reward: float = setting(1.0, "reward for an apple, split among the agents that take it")
    regrowth: float = setting(0.05, "chance at each step that a taken stag or apple reappears", ge=0, le=1)

    @property
    def kinds(self) -> tuple[Kind, ...]:
        return Kind(self.stags, "tab:brown", self.stag_side, prized=True), Kind(self.apples, "tab:green")

    def reset(self, key: Array) -> Field:
        """In this game the state's `secret` counts the stags caught so far."""
        return super().reset(key)._replace(secret=jnp.zeros(()))

    def step(self, key: Array, state: Field, actions: Array) -> tuple[Field, Array, Array]:
        following, rewards, ended = super().step(key, state, actions)
        caught = jnp.sum((state.available & ~following.available)[: self.stags])
        return following._replace(secret=state.secret + caught), rewards, ended

    def settle(self, key: Array, state: Field) -> tuple[Array, Array]:
        on, stag = (length(self.ways(state)) == 0) & state.available, self.kind_of == 0
        crowd = on.sum(axis=0)
        taken = crowd >= 1 + stag
        pay = taken * jnp.where(stag, self.stag_reward, self.apple_reward / crowd.clip(1))
        regrown = jax.random.uniform(key, stag.shape) < self.regrowth
        return jnp.where(state.available, ~taken, regrown), jnp.sum(on * pay, axis=1)

    def sights(self, state: Field) -> list[Array]:
        """The stags nearest to the team as a whole, and the apples nearest to the agent."""
        stags, apples = jnp.split(self.ways(state), [self.stags], axis=1)
        alive, ripe = jnp.split(state.available, [self.stags])
        return [
            self.listed(stags, length(stags).sum(axis=0), alive, _STAGS_SEEN),
            self.listed(apples, length(apples), ripe, _APPLES_SEEN),
        ]

    def script(self, state: Field) -> Array:
        """Go to the stag that all can reach soonest, collecting any apple that does not delay the catch."""
        ways, stag = self.ways(state), self.kind_of == 0
        distances = length(ways)
        waits = jnp.where(stag & state.available, distances.max(axis=0), FAR)
        prey, soonest = waits.argmin(), waits.min()
        onward = length(self.ways(state, state.objects))[:, prey]
        handy = ~stag & state.available & (distances + onward <= soonest)
        return head_for(
            ways, jnp.where(handy.any(axis=1), jnp.where(handy, distances, FAR).argmin(axis=1), prey)
        )

    def outcome(self, state: Field, returns: Array) -> dict[str, Array]:
        return {"score": returns.mean(), "stags_caught": state.secret}
