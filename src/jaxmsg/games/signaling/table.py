"""A game given by its tables, as a game file describes one."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.core.errors import InputError
from jaxmsg.core.settings import setting
from jaxmsg.games.signaling.interface import FiniteGame, Layout, Names, Transitions


class TableGame(FiniteGame):
    """A state is its own index. `jaxmsg.games.signaling.files.table_game` builds one from checked input.

    Its tables stay in 64 bits on the host, where the solver reads them.
    """

    _names: Names
    _observation: tuple[int, ...]
    _sender_observation: tuple[int, ...] | None
    initial: Array  # [S]
    sender_reward: Array  # [S, A]
    receiver_reward: Array  # [S, A]
    transition: Array | None  # [S, A, S]
    cumulative_transition: Array | None  # summed along the next state
    signals: int = setting(2, "number of signals", ge=2)
    horizon: int = setting(1, "steps in an episode", ge=1, le=10_000)

    def check(self) -> None:
        if self.horizon > 1 and self.cumulative_transition is None:
            raise InputError(f"horizon is {self.horizon}, so the game needs a transition table")

    @property
    def layout(self) -> Layout:
        sizes = (len(self._observation),), (max(self._observation) + 1,)
        view = self._sender_observation and (max(self._sender_observation) + 1,)
        return Layout(len(self._names.actions), self.signals, *sizes, self.horizon, view_sizes=view)

    @property
    def names(self) -> Names:
        return self._names

    def prior(self) -> Array:
        return self.initial

    def reset(self, key: Array) -> Array:
        return _draw(jnp.cumsum(self.initial), (), jax.random.uniform(key))

    def chance(self, key: Array, shape: tuple[int, ...]) -> Array:
        return jax.random.uniform(key, shape)

    def move(self, chance: Array, state: Array, action: Array) -> Array:
        if self.cumulative_transition is None:
            return state
        return _draw(jnp.asarray(self.cumulative_transition), (state[0], action), chance)

    def rewards(self, state: Array, action: Array) -> tuple[Array, Array]:
        cell = state[0], action
        return jnp.asarray(self.sender_reward)[cell], jnp.asarray(self.receiver_reward)[cell]

    def observe(self, state: Array) -> Array:
        return jnp.asarray(self._observation)[state]

    def sender_view(self, state: Array) -> Array:
        return state if self._sender_observation is None else jnp.asarray(self._sender_observation)[state]

    def transitions(self) -> Transitions:
        assert self.transition is not None
        return Transitions.from_table(self.transition)


def _draw(cumulative: Array, row: tuple[Array, ...], uniform: Array) -> Array:
    """Bisect one row in place: fetching it whole would make every step linear in the states."""
    last, drawn = cumulative.shape[-1] - 1, jnp.zeros((), jnp.int32)
    for bit in reversed(range(last.bit_length())):
        further = jnp.minimum(drawn + 2**bit, last)
        drawn = jnp.where(cumulative[*row, further - 1] <= uniform, further, drawn)
    return drawn[None]
