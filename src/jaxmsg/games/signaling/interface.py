"""The interface of a Markov signaling game."""

import abc
import math
from typing import Any, NamedTuple, TypeGuard

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmsg.core.settings import Settings

MOST_SIGNALS = 4096
MOST_STATES = 50_000


class Layout(NamedTuple):
    """The sizes of a game.

    A state is a vector of integer codes, the i-th below `state_sizes[i]`, or a vector of floats if
    `state_sizes` is None. An observation is always a vector of codes. With a `grid` of (rows,
    columns), a code that ranges over rows x columns values is a cell, in row-major order; `links` are
    the pairs of such codes, in what the sender sees, whose relative position matters.

    `view_sizes` is for a sender that sees codes of its own and not the state. Several `receivers`
    all hear one signal if it is `public`, and otherwise one each.
    """

    actions: int
    signals: int
    state_sizes: tuple[int, ...] | None
    observation_sizes: tuple[int, ...] = ()
    horizon: int = 1
    grid: tuple[int, int] | None = None
    links: tuple[tuple[int, int], ...] = ()
    view_sizes: tuple[int, ...] | None = None
    receivers: int = 1
    public: bool = False

    @property
    def heads(self) -> int:
        """How many signals are drawn in a step."""
        return 1 if self.public else self.receivers

    @property
    def sender_sizes(self) -> tuple[int, ...] | None:
        return self.state_sizes if self.view_sizes is None else self.view_sizes

    def cell_codes(self, sizes: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(code for code, size in enumerate(sizes) if self.grid and size == math.prod(self.grid))

    @property
    def observations(self) -> int:
        return math.prod(self.observation_sizes)


class Names(NamedTuple):
    """Labels for pictures and tables, in index order. Empty ones are shown as numbers.

    `codes` names the entries of a state vector; `states` names the values of a state with only one.
    """

    states: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()
    observations: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()


class Transitions(NamedTuple):
    """One entry for each possible move. States are given by their index."""

    state: np.ndarray
    action: np.ndarray
    next_state: np.ndarray
    probability: ArrayLike

    @classmethod
    def from_table(cls, table: Any) -> "Transitions":
        """From probabilities [state, action, next state]."""
        state, action, next_state = np.indices(table.shape).reshape(3, -1)
        return cls(state, action, next_state, table.ravel())


class SignalingGame(Settings, abc.ABC):
    """Pure rules for one episode. The sender sees the state; only the receiver acts.

    With K > 1 receivers, an action is a vector [K], and so is the receivers' reward; `observe` gives [K, k].

    A game with `horizon` 1 really ends after its step. In a longer game the horizon is a time
    limit, which learners bootstrap through, and `ends` marks the real endings.
    """

    @property
    @abc.abstractmethod
    def layout(self) -> Layout: ...

    @property
    def names(self) -> Names:
        return Names()

    @abc.abstractmethod
    def reset(self, key: Array) -> Array:
        """Draw a first state."""

    @abc.abstractmethod
    def rewards(self, state: Array, action: Array) -> tuple[Array, Array]:
        """The sender's and the receiver's reward."""

    def move(self, chance: Any, state: Array, action: Array) -> Array:
        """Draw the next state. `chance` is one element of `self.chance`: by default, a key."""
        return state

    def chance(self, key: Array, shape: tuple[int, ...]) -> Any:
        """The random input of `move`, for many moves. Drawing numbers here is faster than using keys."""
        return jax.random.split(key, shape)

    def ends(self, state: Array, action: Array) -> Array:
        """Whether this action ends the episode."""
        return jnp.asarray(False)

    def observe(self, state: Array) -> Array:
        """The codes that the receiver sees."""
        receivers = self.layout.receivers
        return jnp.zeros((receivers, 0) if receivers > 1 else 0, jnp.int32)

    def sender_view(self, state: Array) -> Array:
        """What the sender sees. With `view_sizes`, its codes, which include all that receivers observe."""
        return state

    def metrics(self, states: Array, visits: Array, scheme: Array, play: Array) -> dict[str, Array]:
        """Extra scores from states [N, k], their visits [N], Pr(signal) and Pr(action) [N, ...]."""
        return {}

    def draw(self, state: np.ndarray, axes: Any) -> None:
        """Paint a state on matplotlib axes."""
        label = self.names.states[state[0]] if self.names.states else np.array2string(state, precision=3)
        axes.set_axis_off()
        axes.text(0.5, 0.5, f"state\n{label}", ha="center", va="center", fontsize="xx-large", wrap=True)

    # The methods below always have a leading axis of K receivers, even if K is 1.

    def observation_indices(self, state: Array) -> Array:
        sizes, receivers = self.layout.observation_sizes, self.layout.receivers
        return ravel(self.observe(state).reshape(receivers, len(sizes)).T, sizes) + jnp.zeros(
            receivers, jnp.int32
        )

    def joint_move(self, chance: Any, state: Array, actions: Array) -> Array:
        return self.move(chance, state, self._native(actions))

    def joint_outcome(self, state: Array, actions: Array) -> tuple[Array, Array, Array]:
        """The sender's reward, the receivers' [K], and whether the episode ends."""
        sender, receivers = (
            jnp.asarray(reward, jnp.float32) for reward in self.rewards(state, self._native(actions))
        )
        return sender, receivers.reshape(len(actions)), self.ends(state, self._native(actions))

    def action_rewards(
        self, state: Array, others: Array | None = None, receiver: Any = 0
    ) -> tuple[Array, Array]:
        """The sender's and one receiver's reward for each of its actions, with `others` held fixed.

        For scoring and fixed senders, never for learners.
        """
        actions = jnp.zeros(self.layout.receivers, jnp.int32) if others is None else others
        sender, receivers, _ = jax.vmap(
            lambda action: self.joint_outcome(state, actions.at[receiver].set(action))
        )(jnp.arange(self.layout.actions))
        return sender, receivers[:, receiver]

    def _native(self, actions: Array) -> Array:
        return actions if self.layout.receivers > 1 else actions[0]


class FiniteGame(SignalingGame):
    """A game that can list its states, so that it can be tabulated, scored exactly and solved.

    By default every combination of codes is a state. Override `state_count`, `index` and `state_at`
    together to leave out the impossible ones.
    """

    @abc.abstractmethod
    def prior(self) -> ArrayLike:
        """The probability of each state under `reset`."""

    def transitions(self) -> Transitions:
        """The probabilities behind `move`. A one-step game needs none."""
        raise NotImplementedError(f"{type(self).__name__} has a horizon over 1, so it needs transitions()")

    @property
    def state_count(self) -> int:
        return math.prod(self.layout.state_sizes or ())

    def index(self, state: Array) -> Array:
        return ravel(state, self.layout.state_sizes or ())

    def state_at(self, index: Array) -> Array:
        return jnp.stack(jnp.unravel_index(index, self.layout.state_sizes or ()))

    def states(self) -> Array:
        """Every state [S, k], in the order of `index`."""
        return jax.vmap(self.state_at)(jnp.arange(self.state_count))


def enumerable(game: SignalingGame) -> TypeGuard[FiniteGame]:
    """Whether the game is small and simple enough to be turned into tables."""
    return isinstance(game, FiniteGame) and game.layout.receivers == 1 and game.state_count <= MOST_STATES


def ravel(codes: Array, sizes: tuple[int, ...]) -> Array:
    """The row-major index of a vector of codes."""
    index = jnp.zeros((), jnp.int32)
    for position, size in enumerate(sizes):
        index = index * size + codes[position]
    return index
