"""Receivers that know the game and the sender's scheme, so that only the sender learns."""

import abc
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.core.errors import InputError
from jaxmsg.core.settings import setting
from jaxmsg.exact.honesty import best_actions
from jaxmsg.exact.scoring import exact_visits
from jaxmsg.exact.tables import Tables
from jaxmsg.games.signaling.interface import MOST_STATES, Layout, SignalingGame, enumerable
from jaxmsg.methods.signaling.receivers import Receiver

# Every signal is taken to be sent this often by mistake, so one that is never meant tells nothing.
_TREMBLE = 1e-12
_SETTLED = 1e-4


class ExactReceiver(Receiver):
    """Its state is its responses [O, M, A].

    In a sequential game its beliefs depend on its own responses, so it repeats its reply until they settle.
    """

    reads_tables: ClassVar[bool] = True
    replies: int = setting(
        4, "in a sequential game, the most times that it replies to one scheme", traced=True, ge=1, le=10_000
    )

    @abc.abstractmethod
    def choose(self, advantages: Array) -> Array:
        """Pr(action) [O, M, A] from each action's expected advantage, given observation and signal."""

    def check_game(self, game: SignalingGame) -> None:
        if not enumerable(game):
            raise InputError(
                f"receiver.kind={self.name} needs a finite game with one receiver, "
                f"and at most {MOST_STATES:,} states"
            )

    def init(self, key: Array, layout: Layout) -> Array:
        return jnp.full((layout.observations, layout.signals, layout.actions), 1 / layout.actions)

    def responses(self, state: Array, layout: Layout) -> Array:
        return state

    def respond(self, state: Array, tables: Tables, scheme: Array) -> Array:
        def reply(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            count, responses, _ = carry
            visits = exact_visits(tables, scheme + _TREMBLE, responses, self.discount)
            advantages = visits.gains / visits.taken.sum(axis=-1, keepdims=True).clip(1e-30)
            chosen = self.shaped("choose", self.choose(advantages), responses.shape)
            return count + 1, chosen, jnp.abs(chosen - responses).max()

        start = (jnp.asarray(0), state, jnp.asarray(jnp.inf))
        if tables.horizon == 1:
            return reply(start)[1]
        return jax.lax.while_loop(
            lambda carry: (carry[0] < self.replies) & (carry[2] > _SETTLED), reply, start
        )[1]


class BestResponder(ExactReceiver, name="best"):
    """Takes the action that is best under its posterior, and splits ties evenly."""

    def choose(self, advantages: Array) -> Array:
        best = best_actions(advantages)
        return best / best.sum(axis=-1, keepdims=True)


class QuantalResponder(ExactReceiver, name="quantal"):
    """Pr(a | o, m) is proportional to exp(E[W(s, a) | o, m] / temperature)."""

    temperature: float = setting(
        0.1, "a gain of this many reward units makes an action e times as likely", gt=0
    )

    def choose(self, advantages: Array) -> Array:
        return jax.nn.softmax(advantages / self.temperature)
