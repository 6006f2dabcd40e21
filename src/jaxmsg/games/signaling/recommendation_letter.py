"""A professor writes to a recruiter about a student."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.core.settings import setting
from jaxmsg.games.signaling.interface import FiniteGame, Layout, Names

WEAK, STRONG = 0, 1
HIRE = 1


class RecommendationLetter(FiniteGame):
    """The professor gains from any hire; the recruiter gains from a strong one and loses on a weak one."""

    strong_share: float = setting(1 / 3, "probability that the student is strong", gt=0, lt=1)

    @property
    def layout(self) -> Layout:
        return Layout(actions=2, signals=2, state_sizes=(2,))

    @property
    def names(self) -> Names:
        return Names(states=("weak", "strong"), actions=("pass", "hire"))

    def prior(self) -> Array:
        return jnp.array([1 - self.strong_share, self.strong_share])

    def reset(self, key: Array) -> Array:
        return jax.random.bernoulli(key, self.strong_share, (1,)).astype(jnp.int32)

    def rewards(self, state: Array, action: Array) -> tuple[Array, Array]:
        hired = (action == HIRE).astype(jnp.float32)
        return hired, jnp.where(state[0] == STRONG, hired, -hired)

    def metrics(self, states: Array, visits: Array, scheme: Array, play: Array) -> dict[str, Array]:
        return {
            "hire_given_weak": jnp.average(play[:, HIRE], weights=visits * (states[:, 0] == WEAK)),
            # Near 0 or near 1, depending on which of the two signals has come to mean "hire".
            "signal_given_strong": jnp.average(scheme[:, 1], weights=visits * (states[:, 0] == STRONG)),
        }
