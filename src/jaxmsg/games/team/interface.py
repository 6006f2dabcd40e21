"""The interface of a game for n agents that act at once."""

import abc
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.core.errors import InputError
from jaxmsg.core.settings import Settings, setting


class TeamLayout(NamedTuple):
    """The sizes of a game.

    An agent observes integer codes, the i-th below `observation_sizes[i]`, or floats if that is None.
    An episode terminates after `horizon` steps. If `truncated`, that is only a time limit, and learners
    bootstrap from the final observation. Set `still` if observations never change within an episode, so
    that they are encoded only once.
    In an `anonymous` game a listener gets the sum of the messages that reach it, not one from each agent.
    """

    agents: int
    actions: int
    horizon: int
    observation_sizes: tuple[int, ...] | None = None
    truncated: bool = False
    still: bool = False
    anonymous: bool = False
    action_names: tuple[str, ...] = ()


class TeamGame(Settings, abc.ABC):
    """Pure rules for one episode of A agents. A state is any pytree of arrays."""

    faulty: int = setting(-1, "an agent, from 0, that acts at random and never learns; -1: none", ge=-1)
    faulty_message: Literal["action", "noise", "wrong_action"] = setting(
        "action", "what the faulty agent sends: a one-hot of its action, uniform noise, or another action"
    )

    @property
    @abc.abstractmethod
    def layout(self) -> TeamLayout: ...

    @abc.abstractmethod
    def reset(self, key: Array) -> Any: ...

    @abc.abstractmethod
    def observe(self, state: Any) -> Array:
        """What each agent sees, [A, k]."""

    @abc.abstractmethod
    def step(self, key: Array, state: Any, actions: Array) -> tuple[Any, Array, Array]:
        """The next state, the rewards [A], and whether the episode has ended before its horizon."""

    # The rest is optional.

    def check(self) -> None:
        if self.faulty >= (agents := self.layout.agents):
            raise InputError(f"game.faulty={self.faulty}: the agents are numbered from 0 to {agents - 1}")

    def legal(self, state: Any) -> Array:
        """The actions [A, actions] that each agent may take."""
        return jnp.ones((self.layout.agents, self.layout.actions), bool)

    def speaks(self, state: Any) -> Array:
        """Who [A] may send a message, which arrives in the next step."""
        return jnp.ones(self.layout.agents, bool)

    def hears(self, state: Any) -> Array:
        """[listener, speaker]: whether the listener receives what the speaker sent at the previous step."""
        return ~jnp.eye(self.layout.agents, dtype=bool)

    def outcome(self, state: Any, returns: Array) -> dict[str, Array]:
        """An episode's metrics, from its last state and its returns [A]. `score` is the headline."""
        return {"score": returns.mean()}

    def for_scoring(self) -> "TeamGame":
        """The game on its held-out data."""
        return self

    @property
    def start_count(self) -> int | None:
        """The number of equally likely starts, if `step` is deterministic. Scores can then be exact."""
        return None

    def start(self, index: Array) -> Any:
        raise NotImplementedError

    def answers(self, state: Any) -> Array:
        """The right actions [A], for supervised training."""
        raise InputError(f"{type(self).__name__} has no answers")

    def nodes(self, state: Any) -> Array:
        """The state as a graph's nodes [V, d], agents first and always in one order, for forward models."""
        raise InputError(f"{type(self).__name__} has no graph view")

    def script(self, state: Any) -> Array:
        """The actions [A] of a fixed policy that plays well, to compare with or to use as teammates."""
        raise InputError(f"{type(self).__name__} has no script")

    def draw(self, state: Any, ax: Any) -> None:
        """Paint a state, whose arrays are NumPy's, on matplotlib axes."""
        ax.set_axis_off()
        lines = [str(leaf.round(2))[:60] for leaf in jax.tree.leaves(state)]
        ax.text(0.5, 0.5, "\n".join(lines), ha="center", va="center", family="monospace")


def offers(game: TeamGame, method: str) -> bool:
    """Whether the game defines one of the optional methods."""
    return getattr(type(game), method) is not getattr(TeamGame, method)


def observation_shape(game: TeamGame) -> jax.ShapeDtypeStruct:
    """Of a batch of one agent's observation, [1, k]."""
    seen = jax.eval_shape(lambda game: game.observe(game.reset(jax.random.key(0))), game)
    return jax.ShapeDtypeStruct((1, seen.shape[-1]), seen.dtype)
