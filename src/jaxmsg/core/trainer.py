"""All that the engine and the results know of a method."""

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from jaxmsg.core.drawing import Diagram, Frame, Picture
from jaxmsg.core.errors import InputError
from jaxmsg.core.settings import Settings, setting

Metrics = dict[str, Array]


class ReferenceReturns(NamedTuple):
    """The headline metric under random play and at its optimum, which may be only an upper bound.

    `optimum` is None where the run's own constraints have none. `constrained` says that it respects them.
    """

    random: float
    optimum: float | None
    solved: bool
    frontier: Sequence[Sequence[float]] = ()  # efficient pairs of the first two reported metrics
    silent: float | None = None  # with no communication
    constrained: bool = False


class Milestone(NamedTuple):
    """A summary column: `per_update` x the updates at the first evaluation whose headline reaches `level`."""

    name: str
    level: float
    per_update: float


class Prerequisite(NamedTuple):
    """Agents that a trainer needs, trained by `method` with `keys` on the same game and seeds.

    If they come from a finished `folder` instead, its setting must have the `required` values. Trainers with
    the same `identity`, which is JSON, share them.
    """

    method: str
    keys: Mapping[str, Any]
    folder: str | None
    required: Mapping[str, Any]
    identity: Any
    # From that setting's values and each seed's final state, the arrays to keep.
    extract: Callable[[Mapping[str, Any], Sequence[Mapping[str, np.ndarray]]], dict[str, Any]]
    # From those arrays and a seed's place in them, the trainer that is ready to run.
    supply: Callable[[Mapping[str, np.ndarray], int], "Trainer"]
    # The trainer with blank agents, which can be traced before the real ones exist.
    stand_in: Callable[[], "Trainer"]


class Trainer(Settings, abc.ABC):
    """Pure functions of one run. The state is a pytree of arrays that holds its own random key."""

    updates: int = setting(3000, "learning steps in a run", traced=True, ge=1, le=10**9)
    evaluations: int = setting(50, "points on each learning curve after the first", ge=1, le=10_000)

    @property
    def reported(self) -> tuple[str, ...]:
        """The metrics that tables and pictures lead with. The first is the headline, and more is better."""
        return ("score",)

    @property
    @abc.abstractmethod
    def steps_per_update(self) -> int:
        """The environment steps that one update learns from."""

    @abc.abstractmethod
    def init(self, key: Array) -> Any: ...

    @abc.abstractmethod
    def update(self, state: Any) -> tuple[Any, Metrics]:
        """One learning step. Its scalar metrics are averaged between evaluations."""

    @abc.abstractmethod
    def evaluate(self, state: Any) -> Metrics:
        """Scalar scores of the present policies."""

    def policies(self, state: Any) -> dict[str, Array]:
        """Plain tables of what was learned, which open without the code of the game."""
        return {}

    # The rest is optional, and runs on the host.

    def check_new_run(self) -> None:
        """As `check`, for rules that a saved run need not meet in order to be opened."""

    def prerequisite(self) -> Prerequisite | None:
        return None

    def reference_returns(self) -> ReferenceReturns | None:
        return None

    def milestones(self) -> list[Milestone]:
        return []

    def pictures(self) -> list[Picture]:
        return []

    def diagrams(self, state: Any, key: Array) -> list[Diagram]:
        """What `render` shows beside the `pictures`."""
        return []

    @property
    def animated(self) -> bool:
        """Whether `render` shows an episode, and not the diagrams and pictures, unless told otherwise."""
        return True

    def episode(self, state: Any, key: Array) -> list[Frame]:
        raise InputError(f"{type(self).__name__} cannot draw an episode")
