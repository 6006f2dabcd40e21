"""The two MNIST games (Foerster et al. 2016)."""

import abc
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.draws import below
from jaxmsg.core.settings import setting
from jaxmsg.data.digits import read_digits
from jaxmsg.data.examples import WithExamples
from jaxmsg.games.team.interface import TeamGame, TeamLayout

DIGITS = 10


class Cards(NamedTuple):
    """What the two agents hold. `images` are rows of the data."""

    digits: Array
    colours: Array
    images: Array
    time: Array


class DigitGame(WithExamples, TeamGame):
    """Each of two agents sees a digit of its own throughout; both are paid for their last actions."""

    colours: ClassVar[int]
    steps: ClassVar[int]
    actions: ClassVar[int]

    data: str = setting("mnist", "mnist (5,000 digits), a folder of IDX files, or labels (no images)")

    @abc.abstractmethod
    def payoff(self, state: Cards, actions: Array) -> Array: ...

    @property
    def labels_only(self) -> bool:
        return self.data.strip().lower() == "labels"

    def loaded(self) -> Self:
        return self if self.labels_only else self.holding(*read_digits(self.data))

    def for_scoring(self) -> Self:
        return self.held_out()

    @property
    def layout(self) -> TeamLayout:
        sizes = (DIGITS, self.colours) if self.labels_only else None
        return TeamLayout(2, self.actions, self.steps, sizes, still=True)

    @property
    def start_count(self) -> int | None:
        return (DIGITS * self.colours) ** 2 if self.labels_only else None

    def start(self, index: Array) -> Cards:
        colours, digits = jnp.divmod(jnp.array(jnp.divmod(index, DIGITS * self.colours)), DIGITS)
        return Cards(digits, colours, jnp.zeros(2, int), jnp.zeros((), int))

    def reset(self, key: Array) -> Cards:
        luck = jax.random.uniform(key, (3,))
        cards = self.start(below(luck[0], (DIGITS * self.colours) ** 2))
        return cards if self.labels_only else cards._replace(images=self.member(cards.digits, luck[1:]))

    def observe(self, state: Cards) -> Array:
        if self.labels_only:
            return jnp.stack([state.digits, state.colours], axis=-1)
        planes = jax.nn.one_hot(state.colours, self.colours) / 255
        return (planes[:, :, None] * self.example(state.images)[:, None]).reshape(2, -1)

    def step(self, key: Array, state: Cards, actions: Array) -> tuple[Cards, Array, Array]:
        ended = state.time == self.steps - 1
        return state._replace(time=state.time + 1), jnp.full(2, ended * self.payoff(state, actions)), ended

    def draw(self, state: Cards, ax: Any) -> None:
        ax.set_axis_off()
        for agent, (digit, colour) in enumerate(zip(state.digits, state.colours, strict=True)):
            if self.labels_only:
                ink = ("tab:red", "tab:green")[colour]
                ax.text(agent + 0.5, 0.5, str(digit), size=60, color=ink, ha="center", va="center")
            else:
                pixels = np.asarray(self.example(state.images[agent])).reshape(28, 28)
                ax.imshow(pixels, ("Reds", "Greens")[colour], extent=(agent + 0.03, agent + 0.97, 0, 1))
            ax.text(agent + 0.5, -0.1, f"agent {agent}", ha="center")
        ax.set(xlim=(0, 2), ylim=(-0.2, 1))


class ColourDigit(DigitGame):
    """One bit each way. The digit's parity is worth twice as much as its colour."""

    colours: ClassVar = 2
    steps: ClassVar = 2
    actions: ClassVar = 2

    def payoff(self, state: Cards, actions: Array) -> Array:
        major = (actions + state.colours + state.digits[::-1]) % 2
        minor = (actions + state.digits + state.colours[::-1]) % 2
        return jnp.sum(2 * (1 - 2.0 * major) + (1 - 2.0 * minor))


class MultiStep(DigitGame):
    """Four bits each way, one a step, and then each guesses the other's digit."""

    colours: ClassVar = 1
    steps: ClassVar = 5
    actions: ClassVar = DIGITS

    def payoff(self, state: Cards, actions: Array) -> Array:
        return jnp.mean(actions == state.digits[::-1])
