"""A receiver: an independent actor-critic that wants only its own reward."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.batching import vmap_leading
from jaxmsg.core.settings import setting
from jaxmsg.games.signaling.interface import Layout
from jaxmsg.learning.agent import Agent, Inputs
from jaxmsg.learning.critics import fit_critic
from jaxmsg.learning.distributions import log_softmax, thresholds
from jaxmsg.learning.input_table import InputTable
from jaxmsg.learning.models import Model, Weights
from jaxmsg.learning.networks import one_hot
from jaxmsg.learning.returns import RewardNormaliser, td_targets
from jaxmsg.methods.signaling.rollout import Listeners, Seat


class ReceiverState(NamedTuple):
    policy: Weights
    critic: Weights


class Receiver(Agent):
    """Its networks read [T, E] steps of the observation's codes followed by the signal.

    Methods are written for one receiver, apart from `listeners`.
    """

    discount: float = 0.0
    final_entropy: float = 0.0002
    entropy_decay: float = 8.0
    revival: float = 0.05
    exploration: float = setting(0.1, "share of random actions in training; scoring has none", ge=0, le=1)
    correction: int = setting(
        6, "steps over which learners undo what exploring did to the states", ge=0, le=100
    )
    memory: int = setting(0, "units of a GRU over past observations and signals; 0: none", ge=0, le=1024)

    def init(self, key: Array, layout: Layout) -> ReceiverState:
        policy_key, critic_key = jax.random.split(key)
        return ReceiverState(self._policy(layout).init(policy_key), self._critic(layout).init(critic_key))

    def responses(self, state: ReceiverState, layout: Layout) -> Array:
        """Pr(action) [O, signals, A]; with a memory, at the first step."""
        logits = self._policy(layout)(state.policy, _situations(layout)[None])
        return jax.nn.softmax(logits.reshape(-1, layout.signals, layout.actions))

    def action_values(self, state: ReceiverState, layout: Layout) -> Array:
        """The critic's estimates [O, signals, A]."""
        values = self._critic(layout)(state.critic, _situations(layout)[None])
        return values.reshape(-1, layout.signals, layout.actions)

    def signal_slopes(self, state: ReceiverState, layout: Layout) -> Array:
        """The derivative [O, signals, A, signals] of log Pr(action) by the one-hot signal."""
        policy = self._policy(layout)
        slopes = jax.vmap(jax.jacrev(lambda vector: jax.nn.log_softmax(policy(state.policy, vector))))(
            one_hot(_situations(layout), _sizes(layout))
        )
        return slopes[..., -layout.signals :].reshape(-1, layout.signals, layout.actions, layout.signals)

    def listeners(self, states: ReceiverState, layout: Layout, *, training: bool) -> Listeners:
        """All K receivers, ready to play."""
        behave = functools.partial(self._exploring, actions=layout.actions) if training else jnp.asarray
        if not self.memory:
            return Listeners.from_tables(
                behave(vmap_leading(lambda state: self.responses(state, layout), states))
            )

        def hear(policy: Weights, memory: Array, observations: Array, signals: Array) -> tuple[Array, Array]:
            codes = _situations(layout)[observations * layout.signals + signals]
            memory, logits = self._policy(layout)(policy, memory, codes, method="step")
            return memory, thresholds(behave(jax.nn.softmax(logits)))

        return Listeners(
            lambda *heard: vmap_leading(hear, states.policy, *heard),
            jnp.zeros((layout.receivers, self.memory)),
        )

    def play(self, state: ReceiverState, layout: Layout, seat: Seat) -> Array:
        """Pr(action) [T, E, A] at each step, without exploring."""
        if self.memory:
            return jax.nn.softmax(
                self._policy(layout)(state.policy, _situations(layout)[_heard(layout, seat)])
            )
        return self.responses(state, layout).reshape(-1, layout.actions)[_heard(layout, seat)]

    def apparent_responses(self, state: ReceiverState, layout: Layout, seat: Seat) -> Array:
        """Pr(action) [O, signals, A] as a sender knows it: on average over the unseen memories."""
        first = self.responses(state, layout)
        if not self.memory:
            return first
        seen = seat.weights[..., None] * self.play(state, layout, seat)
        totals = (first.reshape(-1, layout.actions) / seat.weights.size).at[_heard(layout, seat)].add(seen)
        return (totals / totals.sum(axis=-1, keepdims=True)).reshape(first.shape)

    def corrected(self, state: ReceiverState, layout: Layout, seat: Seat) -> Seat:
        """Weigh each step by how likely the last few actions were without exploring.

        Exploring changes which states are visited, and with that what a signal means. Uncorrected,
        a scheme can be obedient in training and not when it is scored.
        """
        play = self.play(state, layout, seat)
        taken = jnp.take_along_axis(play, seat.actions[..., None], -1)[..., 0]
        ratios = taken / (self._exploring(taken, layout.actions) + 1e-30)
        lags, weights = min(self.correction, len(ratios) - 1), seat.weights
        # Without the barrier, XLA works the ratios out again for every lag.
        padded = jax.lax.optimization_barrier(jnp.pad(ratios, ((lags, 0), (0, 0)), constant_values=1))
        for lag in range(1, lags + 1):
            weights *= padded[lags - lag : -lag]
        return seat._replace(weights=weights / weights.sum())

    def update(
        self,
        state: ReceiverState,
        layout: Layout,
        seat: Seat,
        ended: Array,
        units: RewardNormaliser,
        progress: Array,
        tabulate: bool,
    ) -> tuple[ReceiverState, Array, Array]:
        """One expected-SARSA step and one policy step; also the critic's targets [T, E] and its loss."""
        rows = InputTable(_situations(layout), _heard(layout, seat))
        inputs = rows.inputs[None]
        if self.memory or not tabulate:
            inputs = rows.inputs[rows.of_sample]
            rows = InputTable.per_sample(inputs)
        shape = (len(rows.inputs), layout.actions)
        policy = self._policy(layout, progress).forward(
            state.policy, inputs, lambda x: log_softmax(x.reshape(shape))
        )
        critic = self._critic(layout, progress).forward(state.critic, inputs, lambda x: x.reshape(1, *shape))

        values = jnp.sum(jnp.exp(policy.outputs) * critic.target_outputs[0], axis=-1)
        targets = td_targets(seat.rewards, ended, values[rows.of_sample], self.discount, units)
        new_critic, critic_loss = fit_critic(critic, rows, seat.actions[None], targets[None], seat.weights)
        direction = self.direction(policy.outputs, rows.total(seat.weights), critic.outputs[0], progress)
        return ReceiverState(policy.ascend(direction), new_critic), targets, critic_loss

    def _exploring(self, probabilities: Array, actions: int) -> Array:
        """The policy that plays in training. Without it, critics go stale on the actions it shuns."""
        return (1 - self.exploration) * probabilities + self.exploration / actions

    def _policy(self, layout: Layout, progress: Array | float = 0.0) -> Model:
        return self.policy(self._inputs(layout), layout.actions, progress)

    def _critic(self, layout: Layout, progress: Array | float = 0.0) -> Model:
        return self.critic(self._inputs(layout), layout.actions, progress)

    def _inputs(self, layout: Layout) -> Inputs:
        sizes, cells = _sizes(layout), layout.cell_codes(layout.observation_sizes)
        example = jax.ShapeDtypeStruct((1, 1, len(sizes)), jnp.int32)
        return Inputs(example, sizes, layout.grid, cells, memory=self.memory)


def _sizes(layout: Layout) -> tuple[int, ...]:
    return (*layout.observation_sizes, layout.signals)


def _situations(layout: Layout) -> Array:
    """The codes [O * signals, k] of every observation with every signal."""
    return jnp.asarray(np.indices(_sizes(layout)).reshape(len(_sizes(layout)), -1).T, jnp.int32)


def _heard(layout: Layout, seat: Seat) -> Array:
    return seat.observations * layout.signals + seat.signals
