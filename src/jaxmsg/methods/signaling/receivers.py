"""The interface of a receiver, and what a sender may know of one."""

import abc
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxmsg.core.batching import vmap_leading
from jaxmsg.core.errors import InputError
from jaxmsg.core.parts import Part
from jaxmsg.core.settings import setting
from jaxmsg.core.trainer import Metrics
from jaxmsg.exact.tables import Tables
from jaxmsg.games.signaling.interface import Layout, SignalingGame
from jaxmsg.learning.returns import RewardNormaliser
from jaxmsg.methods.signaling.rollout import ReceiverPolicies, ReceiverTrajectory
from jaxmsg.methods.signaling.stabilisers import exploration_correction


class ReceiverInputs(NamedTuple):
    """What one receiver learns from."""

    trajectory: ReceiverTrajectory
    ended: Array  # [T, E]: whether the step really ended its episode
    normaliser: RewardNormaliser  # turns its rewards into standard units
    progress: Array  # from 0 to 1 over the run
    tabulate: bool  # whether running on every observation and signal is cheaper than on each step


class Receiver(Part, abc.ABC):
    """Answers a signal, and may learn. Its state is any pytree of arrays.

    Methods are written for one receiver, apart from `policies`.
    There are O observations, M signals and A actions.
    """

    # Whether `respond` is called, which needs a game that can be enumerated.
    reads_tables: ClassVar[bool] = False
    discount: float = setting(0.0, "discount on the receiver's own future reward", ge=0, lt=1)
    exploration: float = setting(0.1, "share of random actions in training; scoring has none", ge=0, le=1)
    correction: int = setting(
        6, "steps over which learners undo what exploring did to the states", ge=0, le=100
    )

    @abc.abstractmethod
    def init(self, key: Array, layout: Layout) -> Any: ...

    @abc.abstractmethod
    def responses(self, state: Any, layout: Layout) -> Array:
        """Pr(action) [O, M, A]; with a memory, at the first step."""

    # The rest is optional.

    def update(self, state: Any, layout: Layout, inputs: ReceiverInputs) -> tuple[Any, Metrics]:
        """Learn from a batch."""
        return state, {}

    def respond(self, state: Any, tables: Tables, scheme: Array) -> Any:
        """Answer the sender's `scheme` [S, M] with knowledge of the game, after every update."""
        return state

    @property
    def remembers(self) -> bool:
        """If it acts on earlier steps, it also overrides `policies`, `play` and `apparent_responses`."""
        return False

    def check_game(self, game: SignalingGame) -> None:
        """Raise InputError if this receiver cannot play `game`."""

    def signal_slopes(self, state: Any, layout: Layout) -> Array:
        """The derivative [O, M, A, M] of log Pr(action) by the one-hot signal."""
        raise InputError(f"the receiver {self.name} cannot be differentiated, which the estimator needs")

    def critic_fit(self, state: Any, layout: Layout, inputs: ReceiverInputs) -> tuple[Array, Array]:
        """Its critic's estimates [O, M, A], and the targets [T, E] that they regress on."""
        raise InputError(f"the receiver {self.name} has no critic, whose loss the sender needs")

    def policies(self, states: Any, layout: Layout, *, training: bool) -> ReceiverPolicies:
        """All the receivers, whose states are stacked, ready to play."""
        shape = (layout.observations, layout.signals, layout.actions)
        responses = vmap_leading(
            lambda state: self.shaped("responses", self.responses(state, layout), shape), states
        )
        return ReceiverPolicies.from_tables(self.exploring(responses, layout) if training else responses)

    def play(self, state: Any, layout: Layout, trajectory: ReceiverTrajectory) -> Array:
        """Pr(action) [T, E, A] at each step, without exploring."""
        return self.responses(state, layout).reshape(-1, layout.actions)[trajectory.situations(layout)]

    def apparent_responses(self, state: Any, layout: Layout, trajectory: ReceiverTrajectory) -> Array:
        """Pr(action) [O, M, A] as a sender knows it."""
        return self.responses(state, layout)

    def exploring(self, probabilities: Array, layout: Layout) -> Array:
        """The policy that plays in training. Without it, critics go stale on the actions that are shunned."""
        return (1 - self.exploration) * probabilities + self.exploration / layout.actions

    def corrected(self, state: Any, layout: Layout, trajectory: ReceiverTrajectory) -> ReceiverTrajectory:
        """With each step weighed by how likely the last few actions were without exploring."""
        play = self.play(state, layout, trajectory)
        taken = jnp.take_along_axis(play, trajectory.actions[..., None], -1)[..., 0]
        ratios = taken / (self.exploring(taken, layout) + 1e-30)
        weights = trajectory.weights * exploration_correction(ratios, self.correction)
        return trajectory._replace(weights=weights / weights.sum())


class ReceiverModel(NamedTuple):
    """What the sender may know of the K receivers. `states` and `inputs` are stacked."""

    receiver: Receiver
    layout: Layout
    states: Any
    inputs: ReceiverInputs

    def responses(self) -> Array:
        """[K, O, M, A]"""
        return self._each(self.receiver.apparent_responses, self.inputs.trajectory)

    def action_slopes(self) -> Array:
        """[K, T, E, M]: the derivative of the log Pr of each action that was taken, by the one-hot signal."""

        def taken(state: Any, layout: Layout, steps: ReceiverTrajectory) -> Array:
            return self.receiver.signal_slopes(state, layout)[
                steps.observations, steps.signals, steps.actions
            ]

        return self._each(taken, self.inputs.trajectory)

    def critic_fit(self) -> tuple[Array, Array]:
        return self._each_with_inputs(self.receiver.critic_fit)

    def updated(self) -> tuple[Any, Metrics]:
        """The receivers after learning from the batch, and their mean metrics."""
        updated = self._each_with_inputs(self.receiver.update)
        if not (isinstance(updated, tuple) and len(updated) == 2 and isinstance(updated[1], dict)):
            raise InputError(f"{self.receiver.name}.update must return its state and a dict of metrics")
        states, metrics = updated
        return states, {name: values.mean() for name, values in metrics.items()}

    def _each(self, method: Any, *stacked: Any) -> Any:
        return vmap_leading(lambda state, *own: method(state, self.layout, *own), self.states, *stacked)

    def _each_with_inputs(self, method: Any) -> Any:
        def call(
            state: Any, layout: Layout, trajectory: ReceiverTrajectory, normaliser: RewardNormaliser
        ) -> Any:
            return method(state, layout, self.inputs._replace(trajectory=trajectory, normaliser=normaliser))

        return self._each(call, self.inputs.trajectory, self.inputs.normaliser)
